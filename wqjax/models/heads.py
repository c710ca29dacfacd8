"""Heads: from a tower's features to ordered quantiles at every lead."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from wqjax.models.layers import TaskDense

# The quantile levels that every model gives. Other levels are interpolated between them.
KNOTS = np.array([0.025, 0.1, 0.3, 0.5, 0.7, 0.9, 0.975], np.float32)
MEDIAN = len(KNOTS) // 2
# The knots of a logistic distribution whose mean absolute deviation is 1.
UNIT_KNOTS = (np.log(KNOTS / (1 - KNOTS)) / np.log(4)).astype(np.float32)
CURVES = 3
GUIDE_GAIN = 0.3


def lead_curves(horizon: int) -> Float[np.ndarray, "curve lead"]:
    """Every output is a blend of these curves over the leads, so the head's size does not depend on the horizon."""
    later = np.arange(horizon)
    return np.array([np.ones(horizon), np.exp(-later), later / (later + 5) - 0.3], np.float32)


def knots_around(point: Any) -> Any:
    """Knots on a new first axis for a model that gives one value. Calibration sets their width."""
    return point + UNIT_KNOTS.reshape(-1, *[1] * point.ndim)


class GuidedHead(nnx.Module):
    """The median is a free term plus a weighted sum of guides: simple forecasts, such as a rolling median.

    The tower sees squashed inputs and only picks the weights, so the forecast fall from a peak grows with the peak.
    It starts at zero, which is persistence.
    """

    def __init__(
        self,
        tasks: int,
        width: int,
        guides: int,
        horizon: int,
        *,
        tied: bool,
        own: bool,
        rngs: nnx.Rngs,
    ) -> None:
        self.horizon = horizon
        outputs = 2 * MEDIAN + (3 + guides) * CURVES
        self.dense = TaskDense(tasks, width, outputs, tied=tied, rngs=rngs, gain=0)
        self.own = TaskDense(tasks, width, outputs, tied=False, rngs=rngs, gain=0) if own else None

    def __call__(
        self, features: Float[Array, "task batch width"], guides: Float[Array, "guide lead task batch"]
    ) -> Float[Array, "knot lead task batch"]:
        outputs = self.dense(features) + (self.own(features) if self.own is not None else 0)
        # With the batch last, the elementwise work below runs on long vectors.
        gaps, blends = jnp.split(jnp.moveaxis(outputs, -1, 0).astype(jnp.float32), [2 * MEDIAN])
        blends = blends.reshape(-1, CURVES, 1, *blends.shape[1:])
        curves = lead_curves(self.horizon)[..., None, None]
        by_lead = sum(blends[:, curve] * curves[curve] for curve in range(CURVES))
        free, below, above, weights = jnp.split(by_lead, [1, 2, 3])
        median = free[0] + GUIDE_GAIN * (weights * guides).sum(axis=0)

        growth = np.log(np.arange(1, self.horizon + 1, dtype=np.float32))[:, None, None] / 4
        knots = [median]
        for number, unit_gap in enumerate(np.diff(UNIT_KNOTS[MEDIAN:])):
            down = unit_gap * jnp.exp(jnp.clip(below[0] + gaps[number] + growth, -8, 5))
            up = unit_gap * jnp.exp(jnp.clip(above[0] + gaps[MEDIAN + number] + growth, -8, 5))
            knots = [knots[0] - down, *knots, knots[-1] + up]
        return jnp.stack(knots)


class DirectHead(nnx.Module):
    """One dense layer to the value at each lead, as in the papers."""

    def __init__(self, tasks: int, width: int, horizon: int, *, tied: bool, relu: bool, rngs: nnx.Rngs) -> None:
        self.dense = TaskDense(tasks, width, horizon, tied=tied, rngs=rngs, gain=0 if relu else 1)
        self.relu = relu
        if relu:  # an output that starts below zero gets no gradient, and stays at zero
            self.dense.bias = nnx.Param(np.ones((tasks, horizon), np.float32))

    def __call__(
        self, features: Float[Array, "task batch width"], guides: Float[Array, "0 lead task batch"]
    ) -> Float[Array, "knot lead task batch"]:
        point = jnp.moveaxis(self.dense(features), -1, 0).astype(jnp.float32)
        return knots_around(jax.nn.relu(point) if self.relu else point)
