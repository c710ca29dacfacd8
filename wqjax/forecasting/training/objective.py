"""What a forecasting network computes in a compiled step: its knots, its loss, its gates."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from wqjax.engine.losses import miss, pinball
from wqjax.features.windows import Examples, Framing, targets
from wqjax.models.dropout import Noise
from wqjax.models.heads import KNOTS, MEDIAN
from wqjax.models.network import Network


@dataclass(frozen=True)
class Objective:
    """`precision` is that of the layers in training. Weights, the loss and forecasts stay in float32."""

    framing: Framing
    squared: bool = False
    precision: str = "float32"

    def __call__(
        self, network: Network, examples: Examples, rows: Int[Array, " batch"], noise: Noise | None
    ) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
        inputs = self.framing.inputs(examples, rows)
        if self.precision != "float32":
            graph, state = nnx.split(network)
            network = nnx.merge(graph, self._rounded(state))
            inputs = self._rounded(inputs)._replace(guides=inputs.guides)
        knots, wanted = network(inputs, noise), targets(examples, rows)
        if self.squared:
            errors = miss(knots[MEDIAN], wanted.value, wanted.censored) ** 2
        else:
            errors = pinball(miss(knots, wanted.value, wanted.censored), KNOTS[:, None, None, None]).mean(axis=0)
        return (errors * wanted.weight).sum(axis=(0, 1)), wanted.weight.sum(axis=(0, 1))

    def _rounded(self, tree: Any) -> Any:
        return jax.tree.map(lambda array: array.astype(self.precision), tree)


@dataclass(frozen=True)
class Knots:
    framing: Framing

    def __call__(
        self, network: Network, examples: Examples, rows: Int[Array, " batch"]
    ) -> Float[Array, "batch task lead knot"]:
        return jnp.transpose(network(self.framing.inputs(examples, rows)))


@dataclass(frozen=True)
class GateWeights:
    framing: Framing

    def __call__(
        self, network: Network, examples: Examples, rows: Int[Array, " batch"]
    ) -> Float[Array, "batch task source"]:
        return network.gate_weights(self.framing.inputs(examples, rows))
