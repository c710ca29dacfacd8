"""Forecasts that need no fitting."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from wqjax.features import gappy
from wqjax.features.catalogue import LEVELS, among
from wqjax.features.seasons import Cycle, Seasons
from wqjax.features.windows import Examples
from wqjax.models.heads import knots_around


@dataclass(frozen=True)
class Naive:
    """`persistence` is the last value. `seasonal-naive` is the latest value at the same point of an earlier cycle,
    or else the last value. `climatology` is the median over earlier cycles of the mean around that point, or else
    the median of the recent past."""

    name: str
    cycle: Cycle
    features: tuple[str, ...]

    def predict(self, examples: Examples) -> Float[np.ndarray, "example task lead knot"]:
        changes = np.zeros((len(examples.time), examples.tasks, examples.horizon), np.float32)
        if self.name == "seasonal-naive":
            earlier = self._earlier(examples, reach=0)
            newest = np.take_along_axis(earlier, (earlier == earlier).argmax(axis=-1, keepdims=True), axis=-1)
            changes = gappy.filled(newest[..., 0])
        elif self.name == "climatology":
            long_median = examples.levels[..., among(LEVELS, self.features).index("to_median_120"), None]
            changes = gappy.filled(gappy.median(self._earlier(examples, int(self.cycle.steps / 24))), long_median)
        return np.moveaxis(knots_around(changes), 0, -1)

    def to_dict(self) -> dict[str, Any]:
        """The name and the cycle follow from the config and the grid, so there is nothing to keep."""
        return {}

    def _earlier(self, examples: Examples, reach: int) -> Float[np.ndarray, "example task lead cycle"]:
        tasks = examples.tasks
        seasons = Seasons(examples.series[..., :tasks], self.cycle, reach)
        values = seasons.earlier(examples.time, examples.station, examples.horizon)[:, :, 1:]
        return (values - examples.anchor[:, :tasks, None, None]) / examples.scale[:, :tasks, None, None]
