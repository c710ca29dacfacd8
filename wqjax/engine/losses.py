"""Elementwise losses, in which a censored value counts as a bound. The caller masks and reduces."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float


def miss(predictions: Any, targets: Any, censored: Any) -> Any:
    """`targets - predictions`, but zero where the prediction lies on the right side of a `<` or `>` bound."""
    errors = targets - predictions
    return errors * (errors * censored >= 0)


def pinball(misses: Float[Array, "*shape"], levels: Any) -> Float[Array, "*shape"]:
    return jnp.maximum(levels * misses, (levels - 1) * misses)
