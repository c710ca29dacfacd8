"""Elementwise losses, in which a censored value counts as a bound. The caller masks and reduces."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import optax
from jaxtyping import Array, Float, Int

from wqjax.errors import InputError
from wqjax.models.heads import KNOTS


def miss(predictions: Any, targets: Any, censored: Any) -> Any:
    """`targets - predictions`, but zero where the prediction lies on the right side of a `<` or `>` bound."""
    errors = targets - predictions
    return errors * (errors * censored >= 0)


def pinball(misses: Any, levels: Any) -> Any:
    """The quantile loss, for arrays of NumPy, pandas or JAX."""
    return misses * (levels - 1.0 * (misses < 0))


@dataclass(frozen=True)
class Loss:
    """A network's loss on its knots, or on a single value in their place.

    Attributes:
        of_median: An elementwise `(predictions, targets)` function. Without one, it is the pinball loss of all knots.
        root: Minimise the square root of the batch's mean.
    """

    of_median: Callable[[Any, Any], Any] | None = None
    root: bool = False

    def __call__(
        self, knots: Float[Array, "knot *cell"], targets: Float[Array, "*cell"], censored: Int[Array, "*cell"]
    ) -> Float[Array, "*cell"]:
        if self.of_median is None:
            levels = KNOTS.reshape(-1, *[1] * targets.ndim) if len(knots) > 1 else 0.5
            return pinball(miss(knots, targets, censored), levels).mean(axis=0)
        median = knots[len(knots) // 2]
        losses = self.of_median(median, targets)
        if np.shape(losses) != targets.shape:
            raise InputError(f"The loss gave shape {np.shape(losses)} for {targets.shape}. It must be elementwise.")
        return losses * ((targets - median) * censored >= 0)


LOSSES = {
    "pinball": Loss(),
    "mse": Loss(optax.squared_error),
    "rmse": Loss(optax.squared_error, root=True),
}
