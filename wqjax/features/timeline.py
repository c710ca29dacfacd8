"""A network's cleaned history, as models see it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, Int8

from wqjax.features import gappy
from wqjax.features.autoregression import Autoregression, Regression, fit_autoregressions
from wqjax.features.scaling import Scaling
from wqjax.features.seasons import Cycle
from wqjax.features.summaries import LOOK_BACK

BLOCK_CELLS = 500_000
# A network mean counts as this many more stations that did nothing, so that a small network adds little noise.
QUIET_STATIONS = 5


@dataclass(frozen=True, eq=False)
class Timeline:
    """Everything that features are made from.

    Attributes:
        series: The tasks, then past-only covariates, then the last `known` ones, which are known in advance.
        bounds: The tasks as reported, if `series` has put other values in place of some bounds.
        phase: Each step's place in its day or year, from 0 to 1; NaN where the calendar is not to be used.
        features: The names, in `catalogue`, of those that the model reads.
        regressions: One for each task, if any of the features needs them.
        local: Scale each series by its own recent past, rather than once for all.
    """

    series: Float[np.ndarray, "time station series"]
    censored: Int8[np.ndarray, "time station task"]
    static: Float[np.ndarray, "station feature"]
    phase: Float[np.ndarray, " time"]
    scaling: Scaling
    cycle: Cycle
    horizon: int
    features: tuple[str, ...]
    regressions: tuple[Regression, ...] = ()
    known: int = 0
    local: bool = True
    bounds: Float[np.ndarray, "time station task"] = field(default_factory=lambda: np.zeros((0, 0, 0), np.float32))

    @property
    def tasks(self) -> int:
        return self.censored.shape[2]

    @property
    def covariates(self) -> int:
        return self.series.shape[2] - self.tasks

    @property
    def stations_at_a_time(self) -> int:
        return max(1, BLOCK_CELLS // self.series[:, 0].size)

    @cached_property
    def autoregressions(self) -> list[Autoregression]:
        return fit_autoregressions(self.series, self.scaling.change, self.regressions, self.horizon)

    @cached_property
    def network_index(self) -> Float[np.ndarray, "time task"]:
        """The running sum of the stations' mean change: one series for what the whole network does."""
        totals, counts = np.zeros((2, len(self.series), self.tasks))
        for first in range(0, self.series.shape[1], self.stations_at_a_time):
            block = self.series[:, first : first + self.stations_at_a_time, : self.tasks]
            changes = np.diff(block, axis=0) / self.scaling.change[: self.tasks]
            totals[1:] += gappy.filled(np.arcsinh(changes)).sum(axis=1, dtype=np.float64)
            counts[1:] += (changes == changes).sum(axis=1)
        return np.cumsum(totals / (counts + QUIET_STATIONS), axis=0).astype(np.float32)


def reporting(present: Bool[np.ndarray, "time *series"]) -> Bool[np.ndarray, "time *series"]:
    """Whether each series has an observation in the `LOOK_BACK` steps up to each step."""
    recent = present.copy()
    for lag in range(1, LOOK_BACK):
        recent[lag:] |= present[:-lag]
    return recent
