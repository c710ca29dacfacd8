"""The station picker: each series' history, forecast, interval and limit."""

from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.prediction import rounded
from wqjax.forecasting.warning.limits import Limit
from wqjax.plots.series import blank_series, newest_forecasts
from wqjax.report.page import PLOT_CONFIG, TEMPLATES, Block

# What keeps the page small: the numbers in all plots, and the steps in one.
MOST_NUMBERS, FEWEST_STEPS, MOST_STEPS = 600_000, 20, 400
USUAL_HISTORY, NUMBERS_PER_FORECAST, DIGITS = 40, 4, 4


def station_picker(
    forecasts: pd.DataFrame, dataset: Dataset, limits: dict[int, Limit], first: list[str]
) -> list[Block]:
    """Stations in `first` lead the list."""
    panel, targets = dataset.panel, dataset.targets
    ahead = forecasts["time"].nunique()
    names = list(dict.fromkeys([*first, *forecasts["station"].unique()]))
    steps, stations = _room(len(names), len(targets), ahead, dataset.timeline.horizon)
    last = int(panel.grid.index_of([forecasts["time"].max()])[0]) - dataset.first_index
    start, shown = max(0, last + 1 - steps), names[:stations]
    times = panel.grid.times_at(dataset.first_index + np.arange(start, last + 1))

    drawn = forecasts[forecasts["station"].isin(shown) & (forecasts["time"] >= times[0])]
    drawn = newest_forecasts(drawn)
    columns = {"forecast": "forecast", "low": "q0.1", "high": "q0.9"}
    values = {key: rounded(drawn[column].to_numpy(), DIGITS) for key, column in columns.items()}
    values["steps"] = times.get_indexer(pd.DatetimeIndex(drawn["time"]))
    rows = drawn.groupby(["station", "variable"]).indices
    position = {name: number for number, name in enumerate(panel.stations)}

    def series(station: str, task: int) -> dict[str, Any] | None:
        if (found := rows.get((station, targets[task].name))) is None:
            return None
        history = rounded(panel.values[start : last + 1, position[station], task], DIGITS).tolist()
        observed = [value if value == value else None for value in history]
        bounds = np.flatnonzero(panel.censored[start : last + 1, position[station], task]).tolist()
        return {"observed": observed, "bounds": bounds} | {
            key: column[found].tolist() for key, column in values.items()
        }

    content = {
        "times": [time.isoformat() for time in times],
        "order": sorted(range(len(targets)), key=lambda task: task not in limits),
        "figures": [blank_series(each, limits.get(task), ahead).to_dict() for task, each in enumerate(targets)],
        "stations": [{"name": name, "series": [series(name, t) for t in range(len(targets))]} for name in shown],
    }
    note = [f"The plots hold {len(shown):,} of {len(names):,} stations; forecasts.csv has all."]
    return [
        *note * (len(shown) < len(names)),
        Markup(TEMPLATES.get_template("picker.html").render(series=content, config=PLOT_CONFIG)),
    ]


def _room(stations: int, variables: int, ahead: int, horizon: int) -> tuple[int, int]:
    """The steps and stations that fit in the page. Steps give way first."""
    fewest = max(FEWEST_STEPS, 2 * horizon)
    for steps in range(max(fewest, min(MOST_STEPS, USUAL_HISTORY + 3 * ahead)), fewest - 1, -1):
        numbers = variables * (steps + NUMBERS_PER_FORECAST * min(steps, ahead))
        if numbers * stations <= MOST_NUMBERS:
            break
    return steps, max(1, MOST_NUMBERS // numbers)
