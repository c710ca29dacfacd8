"""Observations on a regular time grid, as arrays."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float32, Int8

from wqjax.data.grid import Grid


@dataclass(frozen=True)
class Variable:
    """A measured quantity: the user's name for it, wqjax's name where known, and its physical range."""

    name: str
    indicator: str | None = None
    unit: str | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class Panel:
    """`values` is NaN at gaps. `censored` is -1 where the value is a `<` bound, 1 for `>`, else 0."""

    grid: Grid
    times: pd.DatetimeIndex
    stations: tuple[str, ...]
    variables: tuple[Variable, ...]
    values: Float32[np.ndarray, "time station variable"]
    censored: Int8[np.ndarray, "time station variable"]

    @property
    def mask(self) -> Bool[np.ndarray, "time station variable"]:
        return ~np.isnan(self.values)
