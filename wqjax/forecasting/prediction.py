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
from wqjax.forecasting.warning.doubts import supported
from wqjax.forecasting.warning.readings import Readings
from wqjax.models.heads import KNOTS

LOGITS = logit(KNOTS.astype(np.float64).round(6))
SIGNIFICANT_DIGITS = 6
# A forecast within this share of a reporting limit only repeats the bounds that it was made from.
NEAR_BOUND = 0.01


@dataclass(frozen=True, eq=False)
class Prediction:
    """Between and beyond its knots, a quantile is linear in the logit of its level, which gives exponential tails.

    Attributes:
        origin: Each example's step on `grid`.
        reporting: Which series are forecast.
        recent: The readings up to the origin.
        doubts: See `warning.doubts`.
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

    @cached_property
    def reporting_limits(self) -> dict[int, Float[np.ndarray, "example task 1"]]:
        """For `<` (-1) and `>` (1), if any series has such bounds: the value past which it is not measured."""
        sides = [side for side in (-1, 1) if (self.recent.censored == side).any()]
        return {side: rounded(self.recent.reporting_limit(side))[..., None] for side in sides}

    def quantile(self, level: float) -> Float[np.ndarray, "example task lead"]:
        """A quantile past a reporting limit is given as that limit, since no reading tells how far past it lies."""
        left = int(np.clip(np.searchsorted(LOGITS, logit(level)) - 1, 0, len(LOGITS) - 2))
        share = (logit(level) - LOGITS[left]) / (LOGITS[left + 1] - LOGITS[left])
        low, high = self.knots[..., left].astype(np.float64), self.knots[..., left + 1]
        lower, upper = np.array([variable.bounds for variable in self.variables]).T[..., None]
        values = rounded(low + share * (high - low)).clip(lower, upper)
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

    def chance_outside(
        self, task: int, lower: float | None, upper: float | None, on_means: bool = False
    ) -> Float[np.ndarray, "example lead"]:
        """The chance of a reading below `lower` or above `upper`, or with `on_means` of a step's mean there.

        It is NaN where it is unknown: the series is not forecast, is in doubt, or has bounds that hide the limit.
        """
        recent = self.recent.of_task(task)
        if on_means or not (recent.highest > recent.lowest).any():
            chance = self._chance_outside(task, lower, upper, 0, 0)
        else:
            # The forecast is of a step's mean, and its readings scatter around that as in one of the recent steps.
            scatters = zip((recent.values - recent.lowest).T, (recent.highest - recent.values).T, strict=True)
            chances = [self._chance_outside(task, lower, upper, *each) + 0 * each[0][:, None] for each in scatters]
            chance = gappy.mean(np.stack(chances, axis=-1))
        known = self.reporting[:, task].copy()
        for end, physical in zip((lower, upper), self.variables[task].bounds, strict=True):
            known &= end in (None, physical) or ~recent.hide(end or 0)
        return supported(np.where(known[:, None], chance.round(4), np.nan), self.doubts[:, task])

    def _chance_outside(
        self, task: int, lower: float | None, upper: float | None, dip: np.ndarray | int, rise: np.ndarray | int
    ) -> Float[np.ndarray, "example lead"]:
        """For readings that reach `dip` below the forecast value and `rise` above it."""
        (least, most), recent = self.variables[task].bounds, self.recent.of_task(task)
        chance = np.zeros(self.knots[:, task].shape[:-1])
        if lower is not None and lower > least:
            below = self._chance_below(task, (lower - recent.margin(lower) + dip)[:, None])
            chance += self._capped(below, task, 1, lower) if lower <= most else 1
        if upper is not None and upper < most:
            above = 1 - self._chance_below(task, (upper + recent.margin(upper) - rise)[:, None])
            chance += self._capped(above, task, -1, upper) if upper >= least else 1
        return chance.clip(0, 1)

    def _capped(self, chance: np.ndarray, task: int, side: int, end: float) -> Float[np.ndarray, "example lead"]:
        """A breach that takes a measured value is no likelier than a measured value."""
        if side not in self.reporting_limits:
            return chance
        needs_value = (self.reporting_limits[side][:, task] - end) * side >= 0
        return np.where(needs_value, np.minimum(chance, self._most_measured(side)[:, task, None]), chance)

    def _most_measured(self, side: int) -> Float[np.ndarray, "example task"]:
        """The highest chance of a measured value: one in n + 1 after n bounds and nothing else."""
        return np.where(self.recent.all_bounds(side), 1 / (gappy.count(self.recent.values) + 1), 1)

    def _chance_below(self, task: int, value: Float[np.ndarray, "example 1"]) -> Float[np.ndarray, "example lead"]:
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


def rounded(values: Float[np.ndarray, "*shape"], digits: int = SIGNIFICANT_DIGITS) -> Float[np.ndarray, "*shape"]:
    """To significant digits, as float64, so that a float32 7.9 is written 7.9."""
    values = np.asarray(values, np.float64)
    places = digits - 1 - np.floor(np.log10(np.where(np.abs(values) > 1e-30, np.abs(values), 1)))
    up, down = 10.0 ** places.clip(0), 10.0 ** (-places).clip(0)
    return np.round(values * up / down) * down / up + 0.0
