"""The interface of a user's own forecasting module."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from wqjax.errors import InputError
from wqjax.models.heads import KNOTS
from wqjax.models.inputs import Inputs
from wqjax.signatures import signature


@dataclass(frozen=True)
class Sizes:
    """The shapes of a module's `Inputs`, its horizon, and the settings `network.width` and `network.depth`."""

    tasks: int
    window: int
    channels: int
    summaries: int
    guides: int
    horizon: int
    width: int
    depth: int

    @property
    def features(self) -> int:
        """The last axis of `Inputs.flat()`."""
        return self.window * self.channels + self.summaries


class UserNetwork(nnx.Module):
    """Gives a user's module the outputs of a `Network`. A module that forecasts one value has one knot."""

    def __init__(self, build: Callable[..., nnx.Module], sizes: Sizes, *, dropout: float, rngs: nnx.Rngs) -> None:
        takes = signature(build)
        keywords = {"rngs": rngs} | ({"dropout": dropout} if "dropout" in takes.parameters else {})
        try:
            takes.bind(sizes, **keywords)
        except TypeError as error:
            raise InputError(f"A model is built as Net(sizes, rngs=rngs), and this one is not: {error}.") from None
        self.module: Any = build(sizes, **keywords)
        if not isinstance(self.module, nnx.Module):
            raise InputError(f"A model must be a flax.nnx.Module, and {type(self.module).__name__} is not.")
        self.horizon = sizes.horizon

    def __call__(self, inputs: Inputs) -> Float[Array, "knot lead task batch"]:
        outputs, cells = self.module(inputs), (*inputs.context.shape[:2], self.horizon)
        if outputs.shape not in (cells, (*cells, len(KNOTS))):
            raise InputError(
                f"{type(self.module).__name__} gave shape {outputs.shape}. It must give (task, batch, lead), here "
                f"{cells}, with or without a last axis of {len(KNOTS)} quantiles."
            )
        return jnp.sort(outputs.reshape(*cells, -1).astype(jnp.float32)).transpose(3, 2, 0, 1)
