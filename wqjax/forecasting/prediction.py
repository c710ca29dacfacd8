"""Forecast distributions in the variables' own units, and the tables made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, UInt16
from scipy.special import expit, logit

from wqjax.data import Grid, Variable
from wqjax.features import gappy
from wqjax.forecasting.warning.analogues import Past
from wqjax.forecasting.warning.paths import USUAL_DEPENDENCE, Dependence, fit_dependence, path_levels
from wqjax.forecasting.warning.readings import Range, Readings
from wqjax.models.heads import KNOTS

LOGITS = logit(KNOTS.astype(np.float64).round(6))
SIGNIFICANT_DIGITS = 6
# A forecast within this share of a reporting limit only repeats the bounds that it was made from.
NEAR_BOUND = 0.01
EXTREME_PATHS = 512


@dataclass(frozen=True, eq=False)
class Prediction:
    """Between and beyond its knots, a quantile is linear in the logit of its level, which gives exponential tails.

    Attributes:
        origin: Each example's step on `grid`.
        reporting: Which series are forecast.
        recent: The readings up to the origin.
        doubts, past, dependence: See `warning.doubts`, `warning.analogues` and `warning.paths`.
    """

    grid: Grid
    stations: tuple[str, ...]
    variables: tuple[Variable, ...]
    origin: Int[np.ndarray, " example"]
    station: Int[np.ndarray, " example"]
    reporting: Bool[np.ndarray, "example task"]
    knots: Float[np.ndarray, "example task lead knot"]
    recent: Readings
    doubts: UInt16[np.ndarray, "example task"]
    past: Past | None = None
    dependence: Float[np.ndarray, "task 3"] | None = None

    @cached_property
    def reporting_limits(self) -> dict[int, Float[np.ndarray, "example task 1"]]:
        """For `<` (-1) and `>` (1), if any series has such bounds: the value past which it is not measured."""
        sides = [side for side in (-1, 1) if (self.recent.censored == side).any()]
        return {side: rounded(self.recent.reporting_limit(side))[..., None] for side in sides}

    def quantile(self, level: float) -> Float[np.ndarray, "example task lead"]:
        """A quantile past a reporting limit is given as that limit, since no reading tells how far past it lies."""
        lower, upper = np.array([variable.bounds for variable in self.variables]).T[..., None]
        values = rounded(_at_levels(self.knots, level)).clip(lower, upper)
        for side, limit in self.reporting_limits.items():
            hidden = (values - limit) * side >= -NEAR_BOUND * np.abs(limit)
            hidden |= self._most_measured(side)[..., None] <= (1 - level if side < 0 else level)
            values = np.where(hidden, limit, values)
        return values

    def censoring(self) -> dict[str, np.ndarray]:
        """The columns `censored`, where the median is a bound, and `reporting_limit`, which such quantiles equal."""
        median = self.quantile(0.5)
        signs, limits = np.full(median.shape, "", object), np.full(median.shape, np.nan)
        for side, limit in self.reporting_limits.items():
            signs[median == limit] = "<" if side < 0 else ">"
            limits = np.where(np.isnan(limits) | (median == limit), limit, limits)
        return {"censored": signs, "reporting_limit": limits}

    def chances_beyond(self, task: int, allowed: Range) -> Float[np.ndarray, "2 example lead"]:
        """By the knots alone, the chances of a reading below and above each example's range."""
        recent = self.recent.of_task(task)
        ends = allowed.lower - recent.margin(allowed.lower), allowed.upper + recent.margin(allowed.upper)
        scatters = self._scatter(task, allowed.on_means)
        chances = np.zeros((2, *self.knots[:, task].shape[:-1]))
        for dip, rise in scatters.transpose(2, 0, 1):
            for side, value in enumerate((ends[0] + dip, ends[1] - rise)):
                if not np.isnan(value).all():
                    chances[side] += gappy.filled(np.abs(side - self._chance_below(task, value[:, None])))
        below, above = chances / gappy.count(scatters[0]).clip(1)[:, None]
        (least, most), lower, upper = self.variables[task].bounds, allowed.lower[:, None], allowed.upper[:, None]
        below = np.where(lower > most, 1, self._capped(below, task, 1, lower)) * (lower > least)
        above = np.where(upper < least, 1, self._capped(above, task, -1, upper)) * (upper < most)
        return np.stack([below, above])

    def extremes(self, task: int, on_means: bool) -> Float[np.ndarray, "2 example"]:
        """The lowest and the highest reading to expect in the horizon: each is as likely to be passed as not."""
        knots = self.knots[:, task]
        lowest, highest = np.full((len(knots), 1), np.inf), np.full((len(knots), 1), -np.inf)
        for lead, levels in enumerate(path_levels(self.dependence_of(task), knots.shape[1])[:, :EXTREME_PATHS]):
            values = _at_levels(knots[:, lead], levels)
            lowest, highest = np.minimum(lowest, values), np.maximum(highest, values)
        dip, rise = gappy.filled(gappy.median(self._scatter(task, on_means)))
        median = self.quantile(0.5)[:, task]
        lowest = np.minimum(np.median(lowest, axis=1), median.min(axis=1)) - dip
        highest = np.maximum(np.median(highest, axis=1), median.max(axis=1)) + rise
        extremes = rounded(np.stack([lowest, highest])).clip(*self.variables[task].bounds)
        for side, limit in self.reporting_limits.items():
            hidden = ((extremes - limit[:, task, 0]) * side > 0) | self.recent.all_bounds(side)[:, task]
            extremes = np.where(hidden, limit[:, task, 0], extremes)
        return extremes

    def dependence_of(self, task: int) -> Dependence:
        return USUAL_DEPENDENCE if self.dependence is None else self.dependence[task]

    def dependence_in(self, observed: Readings) -> Float[np.ndarray, "task 3"]:
        """How these forecasts' leads erred together. Bounds, and series that held still, do not show it."""
        moving = np.fmax.reduce(self.recent.values, axis=-1) > np.fmin.reduce(self.recent.values, axis=-1)
        values = observed.without((observed.censored != 0) | ~(moving & self.reporting)[..., None]).values
        return np.stack([fit_dependence(self._chance_below(task, values[:, task])) for task in range(values.shape[1])])

    def _scatter(self, task: int, on_means: bool) -> Float[np.ndarray, "2 example step"]:
        """The forecast is of a step's mean. Its readings dip below and rise above that as in a recent step."""
        values, _, lowest, highest = self.recent.of_task(task)
        if on_means or not (highest > lowest).any():
            return np.zeros((2, len(values), 1))
        scatter = np.stack([values - lowest, highest - values])
        return np.where(np.isnan(values).all(axis=-1, keepdims=True), 0, scatter)

    def _capped(self, chance: np.ndarray, task: int, side: int, end: np.ndarray) -> Float[np.ndarray, "example lead"]:
        """A breach that takes a measured value is no likelier than a measured value."""
        if side not in self.reporting_limits:
            return chance
        needs_value = (self.reporting_limits[side][:, task] - end) * side >= 0
        return np.where(needs_value, np.minimum(chance, self._most_measured(side)[:, task, None]), chance)

    def _most_measured(self, side: int) -> Float[np.ndarray, "example task"]:
        """The highest chance of a measured value: one in n + 1 after n bounds and nothing else."""
        return np.where(self.recent.all_bounds(side), 1 / (gappy.count(self.recent.values) + 1), 1)

    def _chance_below(self, task: int, value: Float[np.ndarray, "example #lead"]) -> Float[np.ndarray, "example lead"]:
        knots = self.knots[:, task].astype(np.float64)
        left = ((knots < value[..., None]).sum(axis=-1) - 1).clip(0, len(LOGITS) - 2)
        low, high = (np.take_along_axis(knots, each[..., None], axis=-1)[..., 0] for each in (left, left + 1))
        share = (value - low) / np.maximum(high - low, 1e-30)
        return np.asarray(expit(LOGITS[left] + share * (LOGITS[left + 1] - LOGITS[left])))

    def table(self, levels: Sequence[float], **columns: np.ndarray) -> pd.DataFrame:
        """A row for each reporting series and lead. `columns` are further (example, task, lead) arrays."""
        cells = np.broadcast_to(self.reporting[:, None, :], self.knots.swapaxes(1, 2).shape[:-1])
        example, lead, task = np.nonzero(cells)
        quantiles = {f"q{level}": self.quantile(level) for level in levels}
        values = {"forecast": quantiles["q0.5"], **quantiles, **columns}
        return pd.DataFrame(
            {
                **self.places(example, lead),
                "variable": pd.array([variable.name for variable in self.variables], dtype="str").take(task),
                **{name: array[example, task, lead] for name, array in values.items()},
            }
        )

    def places(self, example: Int[np.ndarray, " row"], lead: Int[np.ndarray, " row"]) -> dict[str, object]:
        return {
            "station": pd.array(list(self.stations), dtype="str").take(self.station[example]),
            "origin": self.grid.times_at(self.origin[example]),
            "time": self.grid.times_at(self.origin[example] + lead + 1),
        }


def _at_levels(knots: Float[np.ndarray, "*cell knot"], levels: float | np.ndarray) -> np.ndarray:
    """The quantile at one level or, on a last axis, at each of several."""
    left = np.clip(np.searchsorted(LOGITS, logit(levels)) - 1, 0, len(LOGITS) - 2)
    share = (logit(levels) - LOGITS[left]) / (LOGITS[left + 1] - LOGITS[left])
    low, high = knots[..., left].astype(np.float64), knots[..., left + 1]
    return np.asarray(low + share * (high - low))


def rounded(values: Float[np.ndarray, "*shape"], digits: int = SIGNIFICANT_DIGITS) -> Float[np.ndarray, "*shape"]:
    """To significant digits, as float64, so that a float32 7.9 is written 7.9."""
    values = np.asarray(values, np.float64)
    places = digits - 1 - np.floor(np.log10(np.where(np.abs(values) > 1e-30, np.abs(values), 1)))
    up, down = 10.0 ** places.clip(0), 10.0 ** (-places).clip(0)
    return np.round(values * up / down) * down / up + 0.0
