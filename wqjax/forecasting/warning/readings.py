"""Readings around an origin, and what they say about a limit that a smooth distribution cannot."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Int8

from wqjax.data import Panel

RESOLUTIONS = 10.0 ** -np.arange(7)
FLOAT32_ERROR = 1e-6


class Readings(NamedTuple):
    """Some steps of a `Panel` for each series, with NaN at gaps. Those up to an origin come newest first."""

    values: Float[np.ndarray, "*series step"]
    censored: Int8[np.ndarray, "*series step"]
    lowest: Float[np.ndarray, "*series step"]
    highest: Float[np.ndarray, "*series step"]

    @classmethod
    def at(
        cls, panel: Panel, steps: Int[np.ndarray, "example step"], station: Int[np.ndarray, " example"], tasks: int
    ) -> "Readings":
        """As (example, task, step). Steps outside the panel are gaps."""
        within = steps.clip(0, len(panel.times) - 1)

        def taken(array: np.ndarray, gap: float) -> np.ndarray:
            return np.where((steps == within)[..., None], array[within, station[:, None], :tasks], gap).swapaxes(1, 2)

        values, censored = taken(panel.values, np.nan), taken(panel.censored, 0)
        if panel.ranges is None:
            return cls(values, censored, values, values)
        return cls(values, censored, *(taken(panel.ranges[..., end], np.nan) for end in (0, 1)))

    def of_task(self, task: int) -> "Readings":
        return Readings(*(each[:, task] for each in self))

    def as_means(self) -> "Readings":
        """As if each step had one reading, its mean."""
        return self._replace(lowest=self.values, highest=self.values)

    def latest(self) -> "Readings":
        """The newest step with a value."""
        step = (~np.isnan(self.values)).argmax(-1, keepdims=True)
        return Readings(*(np.take_along_axis(each, step, -1) for each in self))

    def reporting_limit(self, side: int) -> Float[np.ndarray, "*series"]:
        """The newest `<` bound (`side` -1) or `>` bound (1); NaN if there is none, or a value was measured past it."""
        bounds = self._replace(values=np.where(self.censored == side, self.values, np.nan)).latest().values
        passed = ((self.censored == 0) & ((self.values - bounds) * side > 0)).any(axis=-1)
        return np.where(passed, np.nan, bounds[..., 0])

    def all_bounds(self, side: int) -> Bool[np.ndarray, "*series"]:
        return np.asarray(((self.censored == side) | np.isnan(self.values)).all(axis=-1))

    def hide(self, limit: float) -> Bool[np.ndarray, "*series"]:
        """Whether most are bounds that leave the truth on either side of `limit`, as `<1` does for 0.05."""
        open_ended = ((limit - self.values) * self.censored > 0) & ~self._at(limit)
        return np.asarray(2 * open_ended.sum(axis=-1) > (~np.isnan(self.values)).sum(axis=-1))

    def margin(self, limit: float) -> Float[np.ndarray, "*series"]:
        """Readings that sit on a limit meet it. Where some do, a breach needs half a last digit more."""
        margins, tied = np.zeros(self.values.shape[:-1]), self._at(limit).any(axis=-1)
        digits = np.nan_to_num(self.values[tied])[..., None] / RESOLUTIONS
        whole = np.isclose(digits, digits.round(), rtol=FLOAT32_ERROR, atol=0).all(axis=1)
        margins[tied] = (whole * RESOLUTIONS).max(axis=-1) / 2
        return margins

    def _at(self, limit: float) -> Bool[np.ndarray, "*series step"]:
        return np.isclose(self.values, limit, rtol=FLOAT32_ERROR, atol=0)
