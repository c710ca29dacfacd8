"""What validation teaches about a model: how far to trust it over persistence, and how wide its intervals are."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from wqjax.features import gappy
from wqjax.forecasting.calibration.bounds import past_bounds
from wqjax.models.heads import KNOTS, MEDIAN
from wqjax.models.losses import miss

TRUSTS = np.linspace(0, 1, 11, dtype=np.float32)
TIME_BLOCKS = 8
CAUTION = 1.5
# A width leans on the broader estimate as if that came from this many observations in its tail.
TAIL_EVIDENCE = 50


@dataclass(frozen=True)
class Calibration:
    """Corrections to a model's knots.

    Attributes:
        trust: The share that is kept of the forecast change from the last value.
        stretch: The factor on each knot's distance from the median.
        trained_until: The last training step's time, in seconds from 1970. With it, later errors adjust the widths,
            and forecasts are kept within their series' envelope.
    """

    trust: Float[np.ndarray, " task"]
    stretch: Float[np.ndarray, "task lead knot"]
    trained_until: int | None = None

    @classmethod
    def neutral(cls, tasks: int, horizon: int) -> "Calibration":
        return cls(np.ones(tasks, np.float32), np.ones((tasks, horizon, len(KNOTS)), np.float32))

    @classmethod
    def fit(
        cls,
        knots: Float[np.ndarray, "row task lead knot"],
        changes: Float[np.ndarray, "row task lead"],
        censored: Int[np.ndarray, "row task lead"],
        units: Float[np.ndarray, "row task"],
        *,
        shrink: bool,
        learned_widths: bool,
    ) -> "Calibration":
        """From validation rows in time order. `units` is the size of a scaled unit in the variable's own."""
        median = knots[..., MEDIAN]
        trust = _trust(median, changes, censored, units) if shrink else np.ones(median.shape[1], np.float32)
        offsets = knots - median[..., None]
        return cls(trust, _stretch(miss(trust[:, None] * median, changes, censored), censored, offsets, learned_widths))

    def apply(self, knots: Float[np.ndarray, "row task lead knot"]) -> Float[np.ndarray, "row task lead knot"]:
        median = knots[..., MEDIAN, None]
        offsets = (knots - median) * self.stretch
        below = np.minimum.accumulate(offsets[..., MEDIAN::-1], axis=-1)[..., :0:-1]
        above = np.maximum.accumulate(offsets[..., MEDIAN:], axis=-1)
        return self.trust[:, None, None] * median + np.concatenate([below, above], axis=-1)


def _trust(median: np.ndarray, changes: np.ndarray, censored: np.ndarray, units: np.ndarray) -> np.ndarray:
    """Full trust, unless less gains more on validation than `CAUTION` standard errors over time."""
    usual = np.ones(median.shape[1], np.float32)

    def errors(trust: np.ndarray) -> np.ndarray:
        return gappy.total(np.abs(miss(trust[..., None] * median, changes, censored))) * units

    losses = np.stack([errors(trust) for trust in TRUSTS[:, None]]) - errors(usual)
    blocks = np.stack([block.sum(axis=1) for block in np.array_split(losses, TIME_BLOCKS, axis=1)])
    cautious = blocks.mean(axis=0) + CAUTION * blocks.std(axis=0, ddof=1) / np.sqrt(TIME_BLOCKS)
    return np.where(cautious.min(axis=0) < 0, TRUSTS[cautious.argmin(axis=0)], usual)


def _stretch(errors: np.ndarray, censored: np.ndarray, offsets: np.ndarray, learned_widths: bool) -> np.ndarray:
    """Conformal factors for all variables, then each variable, then each lead, each leaning on the one before."""
    rows, tasks, leads = errors.shape
    stretch = np.ones((tasks, leads, len(KNOTS)), np.float32)
    for knot, level in enumerate(KNOTS):
        if knot == MEDIAN:
            continue
        tail = float(min(level, 1 - level))
        # The finite-sample margin of conformal prediction, counting origins that share no target.
        tail = max(tail - 0.3 * leads / rows, 0.75 * tail)
        hidden = censored == np.sign(knot - MEDIAN)
        scores = past_bounds(errors / offsets[..., knot], hidden, tail).transpose(1, 2, 0)
        log_factor = np.zeros(())
        for depth, shape in enumerate([(1, 1, -1), (tasks, 1, -1), (tasks, leads, rows)]):
            pooled = scores.reshape(shape)
            estimate = np.log(gappy.filled(gappy.quantiles(pooled, 1 - tail)[..., 0], 1.0).clip(0.02))
            # The leads of one origin err together, so they count as one observation.
            evidence = tail * gappy.count(pooled) / (leads if depth < 2 else 1)
            doubt = TAIL_EVIDENCE if learned_widths else 0.5
            log_factor = log_factor + (estimate - log_factor) * evidence / (evidence + doubt)
        stretch[..., knot] = np.exp(log_factor)
    return stretch
