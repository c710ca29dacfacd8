"""Random bits from counters. A hash fuses into the arithmetic around it, and `jax.random` does not."""

from typing import Any

import numpy as np


def scramble(words: Any) -> Any:
    """Mix unsigned 32-bit integers, of NumPy or JAX, with the constants of MurmurHash3's finaliser."""
    for shift, multiplier in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * np.uint32(multiplier)
    return words ^ (words >> 16)
