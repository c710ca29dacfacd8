"""Widens or narrows intervals by how the forecasts since training have fared, from errors known at each origin."""

import numpy as np
from jaxtyping import Float, Int

from wqjax.forecasting.calibration.bounds import past_bounds
from wqjax.models.heads import KNOTS, MEDIAN

# In reviewed origins: how fast an error fades, and after how many it is dropped.
MEMORY, REACH = 48, 128
MOST_STATIONS = 128
# The widths from validation count as this many forecasts that came true as often as they should.
PRIOR_FORECASTS = 40
# The knots that bound the 80% interval, and the share that should fall beyond each.
SIDES, TAIL = [1, len(KNOTS) - 2], 0.1
FACTORS = np.geomspace(1 / 4, 16, 25)


def spacing(horizon: int) -> int:
    """Steps between reviewed origins. It shares no factor with the hours of a day, so that they meet every hour."""
    return next(steps for steps in range(horizon // 4 or 1, horizon + 1) if steps % 2 and steps % 3)


def origins_to_review(
    origins: Int[np.ndarray, " origin"], trained_until: int, horizon: int
) -> Int[np.ndarray, " review"]:
    """Steps on the grid's own numbering, so that the same ones are reviewed whatever data is given."""
    every = spacing(horizon)
    steps = np.arange(max(trained_until, origins.min() - REACH * every), origins.max())
    steps = steps[steps % every == 0]
    return steps[origins[np.searchsorted(origins, steps, side="right")] - steps <= REACH * every]


def width_factors(
    knots: Float[np.ndarray, "row task lead knot"],
    changes: Float[np.ndarray, "row task lead"],
    censored: Int[np.ndarray, "row task lead"],
    reviewed: Int[np.ndarray, " row"],
    origins: Int[np.ndarray, " origin"],
) -> Float[np.ndarray, "origin task knot"]:
    """The factor on each knot's distance from the median that would have given recent forecasts their coverage."""
    _, tasks, leads = changes.shape
    every, (steps, review) = spacing(leads), np.unique(reviewed, return_inverse=True)
    errors = (changes - knots[..., MEDIAN])[..., None]
    ratios = errors / (knots[..., SIDES] - knots[..., MEDIAN, None] + np.array([-1e-12, 1e-12]))
    ratios = np.where(errors * censored[..., None] < 0, 0, ratios)
    ratios = past_bounds(ratios, censored[..., None] == np.array([-1, 1]), TAIL)
    known = ~np.isnan(ratios)

    row, task, lead, side = np.nonzero(known)
    counts = np.zeros((len(steps), leads, tasks, 2, len(FACTORS) + 1), np.float32)
    cells = review[row], lead, task, side, np.searchsorted(FACTORS, ratios[known])
    # The leads of one origin err together, so they count as one forecast.
    np.add.at(counts, cells, np.float32(1 / leads))
    # For each reviewed origin, with its first leads known: the forecasts in all, then those beyond each factor.
    beyond = counts[..., ::-1].cumsum(axis=-1)[..., ::-1].cumsum(axis=1)

    factors = np.empty((len(origins), tasks, 2), np.float32)
    for number, origin in enumerate(origins):
        recent = np.flatnonzero((steps < origin) & (steps >= origin - REACH * every))
        ages = origin - steps[recent]
        weights = np.exp(-ages / (MEMORY * every))[:, None, None, None]
        factors[number] = _crossing((weights * beyond[recent, np.minimum(ages, leads) - 1]).sum(axis=0))
    return np.insert(factors.repeat(MEDIAN, axis=-1), MEDIAN, 1, axis=-1)


def _crossing(beyond: Float[np.ndarray, "*side count"]) -> Float[np.ndarray, "*side"]:
    """The factor with `TAIL` beyond it, among these forecasts and prior ones with logistic errors."""
    prior = PRIOR_FORECASTS / (1 + (1 / TAIL - 1) ** FACTORS)
    excess = (beyond[..., 1:] + prior) / (beyond[..., :1] + PRIOR_FORECASTS) - TAIL
    left = ((excess > 0).sum(axis=-1, keepdims=True) - 1).clip(0, len(FACTORS) - 2)
    above, below = (np.take_along_axis(excess, each, axis=-1) for each in (left, left + 1))
    share = (above / np.maximum(above - below, 1e-12)).clip(0, 1)
    return np.asarray(FACTORS[left] * (FACTORS[1] / FACTORS[0]) ** share)[..., 0]
