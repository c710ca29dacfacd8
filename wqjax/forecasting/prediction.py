"""Forecast distributions in the variables' own units, and the tables made from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.special import expit, logit

from wqjax.data import Grid, Variable
from wqjax.forecasting.warning.recent import Recent
from wqjax.models.heads import KNOTS

LOGITS = logit(KNOTS.astype(np.float64).round(6))
SIGNIFICANT_DIGITS = 6


@dataclass(frozen=True, eq=False)
class Prediction:
    """Between and beyond its knots, a quantile is linear in the logit of its level, which gives exponential tails.

    Attributes:
        origin: Each example's step on `grid`.
        reporting: Which series are forecast.
    """

    grid: Grid
    stations: tuple[str, ...]
    variables: tuple[Variable, ...]
    origin: Int[np.ndarray, " example"]
    station: Int[np.ndarray, " example"]
    reporting: Bool[np.ndarray, "example task"]
    knots: Float[np.ndarray, "example task lead knot"]
    recent: Recent

    def quantile(self, level: float) -> Float[np.ndarray, "example task lead"]:
        left = int(np.clip(np.searchsorted(LOGITS, logit(level)) - 1, 0, len(LOGITS) - 2))
        share = (logit(level) - LOGITS[left]) / (LOGITS[left + 1] - LOGITS[left])
        low, high = self.knots[..., left].astype(np.float64), self.knots[..., left + 1]
        lower, upper = np.array([variable.bounds for variable in self.variables]).T[..., None]
        return rounded(low + share * (high - low)).clip(lower, upper)

    def chance_outside(self, task: int, lower: float | None, upper: float | None) -> Float[np.ndarray, "example lead"]:
        """The chance of a reading below `lower` or above `upper`.

        It is NaN where the series is not forecast, or where its readings are bounds that cannot settle the limit.
        """
        (least, most), recent = self.variables[task].bounds, self.recent.of_task(task)
        chance, known = np.zeros(self.knots[:, task].shape[:-1]), self.reporting[:, task]
        if lower is not None and lower > least:
            chance += self._chance_below(task, lower - recent.margin(lower)[:, None]) if lower <= most else 1
            known = known & ~recent.hide(lower)
        if upper is not None and upper < most:
            chance += 1 - self._chance_below(task, upper + recent.margin(upper)[:, None]) if upper >= least else 1
            known = known & ~recent.hide(upper)
        return np.where(known[:, None], chance.clip(0, 1).round(4), np.nan)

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
