"""Dropout whose rate may differ by member, and whose masks do not depend on how a batch is split."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, UInt32

from wqjax.hashing import scramble


class Rate(nnx.Variable):
    """A setting of training, which is not learned and is not saved with the weights."""


def row_bits(stream: nnx.RngStream, shape: tuple[int, ...]) -> UInt32[Array, "*lead batch feature"]:
    """Random words. The stream counts rows, so a part of a batch gets the words that it would in the whole."""
    *lead, rows, features = shape
    key = jax.random.key_data(stream.key[...])
    of_rows = scramble(scramble(stream.count[...] + jnp.arange(rows, dtype=jnp.uint32)) ^ key[0])
    stream.count[...] += rows
    positions = jnp.arange(math.prod(lead) * features, dtype=jnp.uint32).reshape(*lead, 1, features)
    return scramble(scramble(positions + key[-1]) ^ of_rows[:, None])


class Dropout(nnx.Module):
    """Like `nnx.Dropout`, for inputs whose last two axes are batch and feature. A rate of None costs nothing."""

    def __init__(self, rate: float | None, *, rngs: nnx.Rngs) -> None:
        self.deterministic = False
        self.rate = None if rate is None else Rate(np.asarray(rate, np.float32))
        self.rngs = None if rate is None else rngs.dropout.fork()

    @property
    def acts(self) -> bool:
        return self.rate is not None and not self.deterministic

    def __call__(self, inputs: Float[Array, "*lead batch feature"]) -> Float[Array, "*lead batch feature"]:
        if self.deterministic or self.rate is None or self.rngs is None:
            return inputs
        rate = self.rate[...]
        kept = row_bits(self.rngs, inputs.shape) >= (rate * 2.0**32).astype(jnp.uint32)
        return inputs * jnp.where(kept, 1 / (1 - rate), 0).astype(inputs.dtype)

    def set_view(self, deterministic: bool | None = None) -> None:
        """For `nnx.view`."""
        self.deterministic = self.deterministic if deterministic is None else deterministic
