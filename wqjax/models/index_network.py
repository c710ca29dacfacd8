"""A network that estimates an index, its parts and its distribution from any subset of its inputs."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from wqjax.models.layers import TaskDense

WAVES = 4
# Radians for a standard deviation of an input. Faster waves let the network memorise samples.
WAVE_SPEED = 1.0


class Evidence(NamedTuple):
    """A sample's inputs and their usual levels at its station, on one scale, and NaN where absent.

    A gap in the records says something, such as the decade. In `withheld` rows the gaps say nothing.
    """

    values: Float[Array | np.ndarray, "batch input"]
    usual: Float[Array | np.ndarray, "batch input"]
    withheld: Bool[Array | np.ndarray, " batch"]

    def take(self, rows: Any) -> "Evidence":
        return Evidence(*(part[rows] for part in self))


class Heads(NamedTuple):
    """`targets` are standardised; `logits` are of a histogram of the index."""

    targets: Float[Array, "batch target"]
    logits: Float[Array, "batch bin"]


class IndexNetwork(nnx.Module):
    """A residual MLP over each input's value, its absence, and learned waves that let it bend sharply."""

    def __init__(
        self, inputs: int, targets: int, bins: int, *, width: int, depth: int, rng: np.random.Generator
    ) -> None:
        self.targets = targets
        self.speeds = nnx.Param(rng.normal(0, WAVE_SPEED, (WAVES, inputs)).astype(np.float32))
        self.entry = TaskDense(1, inputs * (5 + 2 * WAVES), width, tied=True, rng=rng)
        self.blocks = nnx.List([TaskDense(1, width, width, tied=True, rng=rng) for _ in range(depth - 1)])
        self.exit = TaskDense(1, width, targets + bins, tied=True, rng=rng, gain=0.1)

    def __call__(self, evidence: Evidence) -> Heads:
        absent, unknown = jnp.isnan(evidence.values), jnp.isnan(evidence.usual)
        values, usual = jnp.where(absent, 0, evidence.values), jnp.where(unknown, 0, evidence.usual)
        withheld = evidence.withheld[:, None]
        gaps = jnp.concatenate([absent & withheld, absent & ~withheld, unknown], axis=1).astype(values.dtype)
        angles = jnp.tile(values, WAVES) * self.speeds[...].reshape(1, -1)
        cosines = jnp.where(jnp.tile(absent, WAVES), 0, jnp.cos(angles))
        features = jnp.concatenate([values, usual, gaps, jnp.sin(angles), cosines], axis=1)
        hidden = jax.nn.silu(self.entry(features[None]))
        for block in self.blocks:
            hidden = hidden + jax.nn.silu(block(hidden))
        outputs = self.exit(hidden)[0]
        return Heads(outputs[:, : self.targets], outputs[:, self.targets :])
