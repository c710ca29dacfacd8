"""Dropout whose rate is an array and whose masks do not depend on how a batch is split over devices."""

import math
import zlib
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32


class Noise(NamedTuple):
    """A member's dropout rate, and a random word for each row of its batch."""

    rate: Float[Array, ""]
    salts: UInt32[Array, " batch"]

    def bits(self, shape: tuple[int, ...], site: str) -> UInt32[Array, "*lead batch feature"]:
        """Random words; `site` names the place that asks, so that no two places get the same ones."""
        per_row = (*shape[:-2], 1, shape[-1])
        positions = jnp.arange(math.prod(per_row), dtype=jnp.uint32).reshape(per_row)
        # A hash fuses into the arithmetic around it, where `jax.random` would cost more than the layer.
        return _scramble(_scramble(positions + jnp.uint32(zlib.crc32(site.encode()))) ^ self.salts[:, None])


def dropout(
    inputs: Float[Array, "*lead batch feature"], noise: Noise | None, site: str
) -> Float[Array, "*lead batch feature"]:
    if noise is None:
        return inputs
    kept = noise.bits(inputs.shape, site) >= (noise.rate * 2.0**32).astype(jnp.uint32)
    return inputs * jnp.where(kept, 1 / (1 - noise.rate), 0).astype(inputs.dtype)


def _scramble(words: UInt32[Array, "*shape"]) -> UInt32[Array, "*shape"]:
    """Rounds of shift and multiply, with the constants of MurmurHash3's finaliser."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * jnp.uint32(multiplier)
    return words ^ (words >> 16)
