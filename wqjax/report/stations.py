"""The station picker: each series' history, forecast, interval and limit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.prediction import rounded
from wqjax.forecasting.warning.limits import Limit, on_tasks
from wqjax.plots.series import blank_series, newest_forecasts
from wqjax.report.page import PLOT_CONFIG, TEMPLATES, Block

# What keeps the page small: the numbers in all plots, and the steps in one.
MOST_NUMBERS, FEWEST_STEPS, MOST_STEPS = 600_000, 20, 400
USUAL_HISTORY, NUMBERS_PER_FORECAST, DIGITS = 40, 4, 4


def station_picker(
    forecasts: pd.DataFrame, datasets: Sequence[Dataset], limits: Sequence[Limit], first: list[str]
) -> list[Block]:
    """Stations in `first` lead the list."""
    forecast = dict.fromkeys(forecasts["station"].unique())
    names = [name for name in dict.fromkeys([*first, *forecast]) if name in forecast]
    figures: list[dict[str, Any]] = []
    clocks: list[list[str]] = []
    series: dict[str, list[dict[str, Any]]] = {name: [] for name in names}
    for dataset in datasets:
        own = forecasts if len(datasets) == 1 else forecasts.merge(_series_of(dataset))
        if own.empty:
            continue
        times, drawn = _drawn_series(own, dataset, names, MOST_NUMBERS // len(datasets))
        ahead, limit_of = own["time"].nunique(), dict(on_tasks(limits[::-1], dataset.targets))
        for (station, task), values in drawn.items():
            series[station].append({"figure": len(figures) + task, "clock": len(clocks), **values})
        figures += [
            blank_series(each, limit_of.get(task), ahead).to_dict() for task, each in enumerate(dataset.targets)
        ]
        clocks.append([time.isoformat() for time in times])

    def unlimited(each: dict[str, Any]) -> bool:
        return not figures[each["figure"]]["layout"].get("shapes")

    stations = [{"name": name, "series": sorted(found, key=unlimited)} for name, found in series.items() if found]
    content = {"clocks": clocks, "figures": figures, "stations": stations}
    note = [f"The plots hold {len(stations):,} of {len(names):,} stations; forecasts.csv has all."]
    return [
        *note * (len(stations) < len(names)),
        Markup(TEMPLATES.get_template("picker.html").render(series=content, config=PLOT_CONFIG)),
    ]


def _series_of(dataset: Dataset) -> pd.DataFrame:
    station, task = np.nonzero(dataset.present.any(axis=0))
    variables = np.array([each.name for each in dataset.targets])
    return pd.DataFrame({"station": np.array(dataset.panel.stations)[station], "variable": variables[task]})


def _drawn_series(
    forecasts: pd.DataFrame, dataset: Dataset, names: list[str], most_numbers: int
) -> tuple[pd.DatetimeIndex, dict[tuple[str, int], dict[str, Any]]]:
    """The times that are drawn and, by station and task, the numbers of as many of `names` as there is room for."""
    panel, targets = dataset.panel, dataset.targets
    position = {name: number for number, name in enumerate(panel.stations)}
    names = [name for name in names if name in position]
    steps, stations = _room(
        len(names), len(targets), forecasts["time"].nunique(), dataset.timeline.horizon, most_numbers
    )
    last = int(panel.grid.index_of([forecasts["time"].max()])[0]) - dataset.first_index
    start, shown = max(0, last + 1 - steps), names[:stations]
    times = panel.grid.times_at(dataset.first_index + np.arange(start, last + 1))

    drawn = forecasts[forecasts["station"].isin(shown) & (forecasts["time"] >= times[0])]
    drawn = newest_forecasts(drawn)
    columns = {"forecast": "forecast", "low": "q0.1", "high": "q0.9"}
    values = {key: rounded(drawn[column].to_numpy(), DIGITS) for key, column in columns.items()}
    values["steps"] = times.get_indexer(pd.DatetimeIndex(drawn["time"]))
    rows = drawn.groupby(["station", "variable"]).indices

    def series(station: str, task: int) -> dict[str, Any]:
        found = rows[station, targets[task].name]
        history = rounded(panel.values[start : last + 1, position[station], task], DIGITS).tolist()
        observed = [value if value == value else None for value in history]
        bounds = np.flatnonzero(panel.censored[start : last + 1, position[station], task]).tolist()
        return {"observed": observed, "bounds": bounds} | {
            key: column[found].tolist() for key, column in values.items()
        }

    tasks = range(len(targets))
    return times, {(name, t): series(name, t) for name in shown for t in tasks if (name, targets[t].name) in rows}


def _room(stations: int, variables: int, ahead: int, horizon: int, most_numbers: int) -> tuple[int, int]:
    """The steps and stations that fit in the page. Steps give way first."""
    fewest = max(FEWEST_STEPS, 2 * horizon)
    for steps in range(max(fewest, min(MOST_STEPS, USUAL_HISTORY + 3 * ahead)), fewest - 1, -1):
        numbers = variables * (steps + NUMBERS_PER_FORECAST * min(steps, ahead))
        if numbers * stations <= most_numbers:
            break
    return steps, max(1, most_numbers // numbers)
