"""Readings around an origin, and what they say about a limit."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, Int8

from wqjax.data import Panel

DIGITS = 10.0 ** -np.arange(7)
# An instrument's other steps are believed only from several readings that differ by as little.
STEPS, FEWEST_ON_STEPS = np.outer(100 * DIGITS, [1, 0.5, 0.25, 0.2]).ravel(), 4
FLOAT32_ERROR = 1e-6


class Readings(NamedTuple):
    """Some steps of a `Panel` for each series, with NaN at gaps. Those up to an origin come newest first."""

    values: Float[np.ndarray, "*series step"]
    censored: Int8[np.ndarray, "*series step"]
    lowest: Float[np.ndarray, "*series step"]
    highest: Float[np.ndarray, "*series step"]

    @classmethod
    def of(cls, panel: Panel) -> "Readings":
        """The whole panel, as (time, station, variable)."""
        ends = (panel.values, panel.values) if panel.ranges is None else np.moveaxis(panel.ranges, -1, 0)
        return cls(panel.values, panel.censored, *ends)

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

    def without(self, steps: Bool[np.ndarray, "*series step"]) -> "Readings":
        return self._replace(values=np.where(steps, np.nan, self.values))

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

    def hide(self, limit: Float[np.ndarray, " series"]) -> Bool[np.ndarray, " series"]:
        """Whether the newest, or most, are bounds that leave the truth on either side of `limit`: `<1` and 0.05."""
        most = 2 * self._leave_open(limit).sum(axis=-1) > (~np.isnan(self.values)).sum(axis=-1)
        return np.asarray(most | self.latest()._leave_open(limit)[:, 0])

    def margin(self, limit: Float[np.ndarray, " series"]) -> Float[np.ndarray, " series"]:
        """Readings that sit on a limit meet it. Where some do, a breach needs half their resolution more."""
        margins, tied = np.zeros(len(self.values)), self._at(limit).any(axis=-1)
        margins[tied] = _resolution(self.values[tied]) / 2
        return margins

    def _leave_open(self, limit: Float[np.ndarray, " series"]) -> Bool[np.ndarray, "series step"]:
        return np.asarray(((limit[:, None] - self.values) * self.censored > 0) & ~self._at(limit))

    def _at(self, limit: Float[np.ndarray, " series"]) -> Bool[np.ndarray, "series step"]:
        return np.isclose(self.values, limit[:, None], rtol=FLOAT32_ERROR, atol=0)


class Range(NamedTuple):
    """Where each series should stay, ends included: its every reading, or each step's mean. An open end is NaN."""

    lower: Float[np.ndarray, " series"]
    upper: Float[np.ndarray, " series"]
    on_means: bool = False

    @property
    def applies(self) -> Bool[np.ndarray, " series"]:
        return np.asarray(~(np.isnan(self.lower) & np.isnan(self.upper)))

    def taken(self, series: Int[np.ndarray, " row"]) -> "Range":
        return Range(self.lower[series], self.upper[series], self.on_means)

    def broken_by(self, values: Float[np.ndarray, "series step"]) -> Bool[np.ndarray, "series step"]:
        return self.excess(values) > 0

    def excess(self, values: Float[np.ndarray, "series step"]) -> Float[np.ndarray, "series step"]:
        """How far each value lies outside the range; negative inside it."""
        lower, upper = (end[:, None].astype(values.dtype) for end in (self.lower, self.upper))
        return np.asarray(np.fmax(lower - values, values - upper))

    def breaches(self, readings: Readings) -> Float[np.ndarray, "series step"]:
        """1 where a step broke the limit and 0 where it did not; NaN at gaps, and at bounds that leave it open."""
        values, sign, lowest, highest = readings.as_means() if self.on_means else readings
        beyond = np.where(sign < 0, np.minimum(values, 0), np.where(sign > 0, np.inf, values))
        broken = self.broken_by(lowest) | self.broken_by(highest)
        settled = ~np.isnan(values) & ((sign == 0) | (broken == self.broken_by(beyond)))
        return np.where(settled & self.applies[:, None], broken, np.nan)


def any_breach(breaches: Float[np.ndarray, "series step"]) -> Float[np.ndarray, " series"]:
    """NaN where no step settles it."""
    return np.asarray(np.fmax.reduce(breaches, axis=-1))


def _resolution(values: Float[np.ndarray, "series step"]) -> Float[np.ndarray, " series"]:
    """The step in which readings are given, such as 0.1 or 0.5."""

    def coarsest(steps: np.ndarray, allowed: np.ndarray | bool) -> np.ndarray:
        counts = np.nan_to_num(values)[..., None] / steps
        whole = np.isclose(counts, counts.round(), rtol=FLOAT32_ERROR, atol=0).all(axis=1)
        return np.asarray(((whole & allowed) * steps).max(axis=-1))

    gaps = np.diff(np.sort(values, axis=-1), axis=-1)
    least = np.where(gaps > 0, gaps, np.inf).min(axis=-1, initial=np.inf, keepdims=True)
    several = (np.abs(values) > 0).sum(axis=-1, keepdims=True) >= FEWEST_ON_STEPS
    return np.asarray(np.maximum(coarsest(DIGITS, True), coarsest(STEPS, several & np.isclose(least, STEPS, 0.01, 0))))
