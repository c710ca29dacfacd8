"""What each variable's linear forecast reads, as found in the training rows: its lags, its cycles and its leaders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data.grid import DAY, HOUR, WEEK
from wqjax.features.autoregression import Regression
from wqjax.features.leaders import Link, find_links, given_link, leader_stride
from wqjax.features.periods import calendar_periods, find_periods

LEADER_LAGS = (0, 1, 2, 3, 4, 6, 9, 13)
# Sub-daily data has a regressor for each hour of this many days. A fit costs their square, so large data gets fewer.
DETAILED_DAYS, DETAILED_DAYS_IF_LARGE, LARGE_CELLS = 3, 1, 20_000_000


@dataclass(frozen=True)
class Lags:
    """By task: the `own` lags and the `periods` of a `Regression`. `links` name their stations."""

    own: list[list[int]]
    periods: list[list[float]]
    leader_lags: list[int]
    links: list[dict[str, Any]]

    @classmethod
    def fit(
        cls,
        series: Float[np.ndarray, "time station series"],
        tasks: int,
        stations: Sequence[str],
        step_seconds: int,
        upstream: Sequence[tuple[str, str]],
    ) -> "Lags":
        """`upstream` pairs stations with those above them. If there are any, no other station leads."""
        periods = [find_periods(series[..., task], step_seconds) for task in range(tasks)]
        days = DETAILED_DAYS if series.size < LARGE_CELLS else DETAILED_DAYS_IF_LARGE
        links, position = find_links(series, tasks, step_seconds), {name: n for n, name in enumerate(stations)}
        if upstream:
            links = [link for link in links if link.station == link.leading_station]
            stated = (Link(position[a], task, position[b], task, 1, 0) for a, b in upstream for task in range(tasks))
            links += [given_link(series, link, step_seconds) for link in stated]
        named = [
            link._asdict() | {"station": stations[link.station], "leading_station": stations[link.leading_station]}
            for link in links
        ]
        leader_lags = [lag * leader_stride(step_seconds) for lag in LEADER_LAGS]
        return cls([_own_lags(step_seconds, each, days) for each in periods], periods, leader_lags, named)

    def regressions(self, stations: Sequence[str]) -> tuple[Regression, ...]:
        """For any stations. One whose leader is absent does without it."""
        position = {name: number for number, name in enumerate(stations)}
        leaders: list[dict[int, list[tuple[int, int]]]] = [{} for _ in self.own]
        for link in self.links:
            if link["station"] in position and link["leading_station"] in position:
                leader = position[link["leading_station"]], link["leading_variable"]
                leaders[link["variable"]].setdefault(position[link["station"]], []).append(leader)
        return tuple(
            Regression(np.array(own), np.array(periods), _table(found, len(stations)), np.array(self.leader_lags))
            for own, periods, found in zip(self.own, self.periods, leaders, strict=True)
        )

    def leaders(self, names: Sequence[str]) -> pd.DataFrame:
        """The links, with the variables' `names`."""
        table = pd.DataFrame(self.links, columns=Link._fields).round({"evidence": 1})
        return table.assign(**{key: [names[each] for each in table[key]] for key in ("variable", "leading_variable")})

    def cycles(self, names: Sequence[str], step_seconds: int) -> pd.DataFrame:
        """The periods that were found beside the calendar's."""
        calendar = calendar_periods(step_seconds, np.inf)
        found = [(names[task], each) for task, own in enumerate(self.periods) for each in own if each not in calendar]
        hours = [round(period * step_seconds / HOUR, 2) for _, period in found]
        return pd.DataFrame({"variable": [name for name, _ in found], "period_hours": hours})


def _table(leaders: dict[int, list[tuple[int, int]]], stations: int) -> np.ndarray:
    table = np.full((stations, max(map(len, leaders.values()), default=0), 2), -1)
    for station, found in leaders.items():
        table[station, : len(found)] = found
    return table


def _own_lags(step_seconds: int, periods: list[float], detailed_days: int) -> list[int]:
    """Single steps or hours, then ever wider bins: back a month in sub-daily data, and else 120 steps."""
    detailed, span = 30.0 if step_seconds < WEEK else 12.0, 120.0
    if step_seconds < DAY:
        weekly = any(abs(period * step_seconds - WEEK) < 1 for period in periods)
        detailed, span = (detailed_days + 5 * weekly) * DAY / step_seconds + 2, 30 * DAY / step_seconds
    lags, hour = [1], leader_stride(step_seconds)
    while (lag := lags[-1]) < span:
        lags.append(lag + (min(max(lag // 6, 1), hour) if lag <= detailed else -(-lag // 3)))
    return lags
