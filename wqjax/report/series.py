"""The numbers behind each station's plots of history, forecast and limits, as many as a page has room for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.results import Results
from wqjax.plots.series import blank_series, limit_lines, unit_of
from wqjax.plots.style import axis
from wqjax.report.network import MOST_BYTES
from wqjax.report.page import packed
from wqjax.report.wording import duration, span

USUAL_HISTORY, SHORTEST_HISTORY, MOST_STEPS, MOST_LEADS = 52, 16, 3_000, 4
# A step has float32 values and an int8 sign.
READING_BYTES, FORECAST_BYTES = 5, 13
DRAWN = {"forecast": "forecast", "low": "q0.1", "high": "q0.9"}


def some_leads(horizon: int) -> list[int]:
    """The leads that a backtest's plots offer."""
    return list(range(1, horizon + 1)) if horizon <= MOST_LEADS else [1, (horizon + 1) // 2, horizon]


def charts(
    results: Results, datasets: Sequence[Dataset], stations: list[str], leads: Sequence[int] = ()
) -> list[dict[str, Any]]:
    """One for each time step, with as many of `stations` as fit. A backtest has a view for each of `leads`."""
    found = (_chart(results, dataset, stations, leads, MOST_BYTES // len(datasets)) for dataset in datasets)
    return [each for each in found if each]


def _chart(results: Results, dataset: Dataset, names: list[str], leads: Sequence[int], room: int) -> dict[str, Any]:
    panel, targets, horizon = dataset.panel, dataset.targets, dataset.timeline.horizon
    rows = _located(results.forecasts, dataset)
    ahead = int(np.ptp(rows["step"])) + 1 if len(rows) else 0
    end = int(rows["step"].max()) + 1 if len(rows) else dataset.last_step + 1
    positions = pd.Index(panel.stations).get_indexer(pd.Index(names))
    named = np.flatnonzero(positions >= 0)
    place, task = np.nonzero(np.asarray(dataset.present.any(axis=0))[positions[named]])
    if not len(task):
        return {}

    per_step = FORECAST_BYTES * max(1, len(leads))
    history, shown = _fitting(room // len(task), ahead, per_step, horizon)
    steps = np.arange(max(0, end - shown - history), end)
    fit = max(1, room // (READING_BYTES * len(steps) + per_step * shown))
    kept = place < place[fit] if fit < len(place) and place[fit] else np.s_[:]
    station, position, task = named[place[kept]], positions[named[place[kept]]], task[kept]

    def readings(array: np.ndarray, gap: float) -> str:
        past = array[steps[steps < len(array)][None, :], position[:, None], task[:, None]]
        return packed(np.pad(past, [(0, 0), (0, len(steps) - past.shape[1])], constant_values=gap))

    series = np.full((len(panel.stations), len(targets)), -1)
    series[position, task] = np.arange(len(task))
    rows = rows.assign(series=series[rows["position"], rows["task"]], step=rows["step"] - (end - shown))
    rows = rows[(rows["series"] >= 0) & (rows["step"] >= 0)]
    own_leads = [min(lead, horizon) for lead in leads]
    views = [rows[rows["lead"] == lead] for lead in own_leads] or [rows]

    times = panel.grid.times_at(dataset.first_index + steps)
    cut = f"Only the last {shown:,} of the test's {ahead:,} steps are drawn: {span(times[-shown], times[-1])}."
    keys = pd.DataFrame({"station": np.array(names)[station], "variable": np.array([t.name for t in targets])[task]})
    return {
        "times": times,
        "figures": [blank_series(each.name, axis(unit_of(each)), shown) for each in targets],
        "station": station,
        "figure": task,
        "observed": readings(panel.values, np.nan),
        "sign": readings(panel.censored, 0),
        "ahead": shown,
        "views": [_view(each, len(task), shown) for each in views],
        "leads": [duration(lead, panel.grid.step) for lead in own_leads],
        "cut": cut if shown < ahead else "",
        "origin": None if leads else panel.times[dataset.last_step],
        **_limits(keys, results.station_limits),
    }


def _located(forecasts: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """The forecasts of this dataset's series, with their `position`, `task` and `step` in its panel, and `lead`."""
    panel = dataset.panel
    position = pd.Index(panel.stations).get_indexer(pd.Index(forecasts["station"]))
    task = pd.Index([each.name for each in dataset.targets]).get_indexer(pd.Index(forecasts["variable"]))
    own = (position >= 0) & (task >= 0) & np.asarray(dataset.present.any(axis=0))[position, task]
    time, origin = (panel.grid.index_of(forecasts[name]) for name in ("time", "origin"))
    return forecasts.assign(position=position, task=task, step=time - dataset.first_index, lead=time - origin)[own]


def _fitting(room: int, ahead: int, per_step: int, horizon: int) -> tuple[int, int]:
    """The steps of history and of forecasts that fit in one series' bytes, where a step's forecasts take `per_step`."""
    most = (room - READING_BYTES * SHORTEST_HISTORY) // (per_step + READING_BYTES)
    shown = min(ahead, max(horizon, SHORTEST_HISTORY, min(MOST_STEPS, most)))
    spare = (room - per_step * shown) // READING_BYTES - shown
    return int(np.clip(spare, SHORTEST_HISTORY, max(USUAL_HISTORY, 3 * horizon))), shown


def _view(rows: pd.DataFrame, series: int, steps: int) -> dict[str, str]:
    values, signs = np.full((len(DRAWN), series, steps), np.nan, np.float32), np.zeros((series, steps), np.int8)
    values[:, rows["series"], rows["step"]] = rows[list(DRAWN.values())].to_numpy().T
    if "censored" in rows:
        signs[rows["series"], rows["step"]] = np.select([rows["censored"] == "<", rows["censored"] == ">"], [-1, 1])
    return {"sign": packed(signs), **dict(zip(DRAWN, map(packed, values), strict=True))}


def _limits(series: pd.DataFrame, limits: pd.DataFrame) -> dict[str, Any]:
    """The distinct sets of limit lines, and which of them each series has."""
    ends: list[tuple[tuple[str, float], ...]] = [()] * len(series)
    if len(limits):
        found = series.reset_index(names="series").merge(limits)
        for number, name, *both in found[["series", "tier_name", "lower", "upper"]].to_numpy(object):
            ends[number] += tuple((f"Limit ({name})" if name else "Limit", end) for end in both if pd.notna(end))
    distinct = {each: number for number, each in enumerate(dict.fromkeys(ends))}
    return {"limits": [limit_lines(each) for each in distinct], "limit": [distinct[each] for each in ends]}
