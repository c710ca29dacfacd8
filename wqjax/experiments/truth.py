"""The observations that every model of a ranking is scored on, and forecasts from elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from wqjax.errors import InputError
from wqjax.experiments.outcomes import CELL, QUANTILES, Answer, Outcome
from wqjax.features.summaries import LOOK_BACK
from wqjax.forecasting.backtesting import Fold
from wqjax.forecasting.prediction import rounded
from wqjax.forecasting.scoring.evaluation import FLOAT32_DIGITS
from wqjax.forecasting.warning.readings import Readings
from wqjax.storage.files import read_table
from wqjax.text import time_text


@dataclass(frozen=True, eq=False)
class Truth:
    """`cells` are those that were observed, in a series with a recent value for persistence."""

    cells: pd.DataFrame
    static: pd.DataFrame
    overlap: int

    @classmethod
    def of(cls, fold: Fold, static: pd.DataFrame, overlap: int) -> "Truth":
        panel, encoder = fold.dataset.panel, fold.problem.encoder
        origin, station = np.nonzero(reporting_at(fold).any(axis=2))
        steps = fold.origins[origin, None]
        last = Readings.at(panel, steps - np.arange(LOOK_BACK), station, encoder.tasks).latest().values
        coming = Readings.at(panel, steps + np.arange(1, encoder.horizon + 1), station, encoder.tasks)
        example, task, lead = np.nonzero(~np.isnan(coming.values + last))
        cells = cell_table(fold, steps[example, 0], station[example], task, lead).assign(
            lead=lead + 1,
            observed=rounded(coming.values[example, task, lead], FLOAT32_DIGITS),
            censored=coming.censored[example, task, lead],
            persistence=rounded(last[example, task, 0], FLOAT32_DIGITS),
        )
        return cls(cells, static, overlap)

    def beside(self, forecasts: pd.DataFrame, source: str) -> pd.DataFrame:
        """The cells with their forecasts. A model that skipped the hard ones would look better than it is."""
        figures = forecasts.columns.intersection(["forecast", *QUANTILES])
        cells = self.cells.merge(forecasts[[*CELL, *figures]], on=CELL, how="left")
        if len(lacking := cells[~np.isfinite(cells[figures].to_numpy()).all(axis=1)]):
            raise InputError(
                f"{source} has no forecast for {len(lacking):,} of the {len(cells):,} cells to be scored, such as "
                f"{_described(lacking)}. Forecast every observed series from every origin."
            )
        return cells

    def judge(self, answer: Answer) -> tuple[Outcome, pd.DataFrame]:
        if self.cells.empty:
            raise InputError("No trial can be scored. Check that the test period holds observations.")
        outcome = Outcome.of(self.beside(answer.forecasts, "The model"), answer, self.static, self.overlap)
        return outcome, answer.forecasts.merge(self.cells[[*CELL, "observed"]], on=CELL, how="left")


def reporting_at(fold: Fold) -> np.ndarray:
    """(origin, station, task): whether a series has a recent reading."""
    recent = (fold.origins[:, None] - np.arange(LOOK_BACK)).clip(0)
    return np.stack([fold.dataset.present[steps].any(axis=0) for steps in recent])


def cell_table(fold: Fold, step: np.ndarray, station: np.ndarray, task: np.ndarray, lead: np.ndarray) -> pd.DataFrame:
    """The `CELL` columns from positions in a fold's data, with leads counted from 0."""
    panel = fold.dataset.panel
    stations, names = (pd.array(list(each), dtype="str") for each in (panel.stations, fold.problem.encoder.names))
    columns = stations.take(station), panel.times[step], panel.times[step + lead + 1], names.take(task)
    return pd.DataFrame(dict(zip(CELL, columns, strict=True)))


def read_forecasts(path: Path, task: str) -> pd.DataFrame:
    """A CSV file with the columns of forecasts.csv. Of its quantiles, all three count or none.

    If it has a column `task`, only that task's rows are read.
    """
    try:
        table = read_table(path)
        table = table[table["task"] == task] if task and "task" in table else table
        if absent := [name for name in (*CELL, "forecast") if name not in table]:
            raise ValueError(f"it has no column {absent[0]}")
        figures = ["forecast", *(QUANTILES if set(QUANTILES) <= set(table) else [])]
        times = {name: table[name].dt.tz_localize(None).dt.as_unit("us") for name in ("origin", "time")}
        table = table[[*CELL, *figures]].astype(dict.fromkeys(figures, float)).assign(**times)
    except ValueError as error:
        cure = f"Give a UTF-8 CSV file with the columns {', '.join(CELL)} and forecast, and ISO 8601 times."
        raise InputError(f"{path} cannot be read as forecasts ({str(error).splitlines()[0]}). {cure}") from None
    if len(twice := table[table.duplicated(CELL)]):
        raise InputError(f"{path} forecasts {_described(twice)} twice. Keep one row for each cell.")
    return table


def _described(cells: pd.DataFrame) -> str:
    station, origin, time, variable = cells[CELL].iloc[0]
    return f"{variable} at {station} for {time_text(time)} from the origin {time_text(origin)}"
