"""Forecasting tasks, and their scoring, which shares no code with wqjax.

A task is a JSON file with `data`, `step`, `horizon`, `stride` and `test_from`. `data` names a CSV file beside it,
with the columns `station` and `time` and one for each variable.
"""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

LEVELS = (0.1, 0.5, 0.9)
LOOK_BACK = 10


@dataclass(frozen=True)
class Task:
    name: str
    data: Path
    step: str
    horizon: int
    stride: int
    test_from: str
    end: str | None = None

    @classmethod
    def read(cls, path: Path) -> "Task":
        content = json.loads(path.read_text())
        return cls(path.stem, **content | {"data": path.with_name(content["data"])})

    @cached_property
    def table(self) -> pd.DataFrame:
        table = pd.read_csv(self.data, parse_dates=["time"], dtype={"station": str})
        return table[table["time"] < self.end] if self.end else table

    @cached_property
    def wide(self) -> pd.DataFrame:
        """A row for each step, and a column for each variable and station."""
        wide = self.table.pivot(index="time", columns="station").asfreq(self.step)
        return wide.rename_axis(columns=["variable", "station"])

    @property
    def origins(self) -> range:
        return range(self.wide.index.searchsorted(self.test_from) - 1, len(self.wide) - self.horizon, self.stride)

    def earlier(self) -> "Task":
        """The same task without its test period: the last quarter of the rest tests."""
        times = self.wide.index[: self.origins[0] + 1]
        return replace(self, test_from=times[len(times) * 3 // 4].isoformat(), end=self.test_from)

    def cells(self, origins: range | None = None) -> pd.DataFrame:
        """Each series and lead with a recent value, which is `last`, at each origin."""
        held, times = self.wide.ffill(limit=LOOK_BACK - 1).to_numpy(), self.wide.index
        rows = np.array(origins or self.origins)
        origin, column, lead = np.nonzero(np.isfinite(held[rows])[..., None].repeat(self.horizon, axis=2))
        row, lead = rows[origin], lead + 1
        places = {"row": row, "column": column, "lead": lead, "origin": times[row], "time": times[row + lead]}
        values = {"last": held[row, column], "observed": self.wide.to_numpy()[row + lead, column]}
        return self.wide.columns[column].to_frame(index=False).assign(**places, **values)

    def score(self, forecasts: pd.DataFrame) -> dict[str, float]:
        """Errors over persistence's, as geometric means over the variables."""
        keys = ["station", "origin", "time", "variable"]
        given = forecasts[[*keys, "forecast", *(f"q{level}" for level in LEVELS)]]
        cells = self.cells().dropna().merge(given, how="left", on=keys, validate="1:1")
        if cells.isna().any(axis=None):
            raise ValueError(f"{self.name}: some observed cells have no forecast")
        error, naive = cells["observed"] - cells["forecast"], cells["observed"] - cells["last"]
        misses = {level: cells["observed"] - cells[f"q{level}"] for level in LEVELS}
        pinball = 2 * sum(np.maximum(q * miss, (q - 1) * miss) for q, miss in misses.items()) / len(LEVELS)

        def mean(terms: pd.Series) -> pd.Series:
            return terms.groupby(cells["variable"]).mean()

        ratios = {
            "mae": mean(error.abs()) / mean(naive.abs()),
            "rmse": np.sqrt(mean(error**2) / mean(naive**2)),
            "pinball": mean(pinball) / mean(naive.abs()),
        }
        overall = {name: float(np.exp(np.log(ratio).mean())) for name, ratio in ratios.items()}
        coverage = mean((misses[0.1] >= 0) & (misses[0.9] <= 0)).mean()
        return overall | {"coverage": float(coverage), "worst_mae": float(ratios["mae"].max())}


def read_tasks(folder: Path) -> list[Task]:
    return [Task.read(path) for path in sorted(folder.glob("*.json"))]
