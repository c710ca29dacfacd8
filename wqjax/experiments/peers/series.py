"""What a peer is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from wqjax.features import gappy


@dataclass(frozen=True, eq=False)
class Series:
    """Checked readings in their own units, with NaN at gaps. `times` may go on after them."""

    values: Float[np.ndarray, "time station task"]
    times: pd.DatetimeIndex
    step_seconds: int
    horizon: int

    def with_values(self, values: Float[np.ndarray, "time station task"]) -> "Series":
        return replace(self, values=values)

    @cached_property
    def held(self) -> Float[np.ndarray, "time station task"]:
        """The latest value at each step; NaN before a series' first."""
        return gappy.held(self.values)


class Cells(NamedTuple):
    """Series at their origins, as an index into `Series.values`, in the order of origin, station and task."""

    step: Int[np.ndarray, " row"]
    station: Int[np.ndarray, " row"]
    task: Int[np.ndarray, " row"]


# Gives the quantiles 0.1, 0.5 and 0.9, and must read nothing after a row's origin.
Forecaster = Callable[[Series, Cells], Float[np.ndarray, "row lead 3"]]
