"""A forecasting network's loss on a batch."""

from dataclasses import dataclass
from typing import Any

import jax
from flax import nnx
from jaxtyping import Array, Float

from wqjax.features.windows import Targets
from wqjax.models import Inputs
from wqjax.models.losses import Loss


@dataclass(frozen=True)
class Objective:
    """`precision` is that of the layers in training. Weights, the loss and forecasts stay in float32."""

    loss: Loss
    precision: str = "float32"

    def __call__(
        self, network: Any, batch: tuple[Inputs, Targets]
    ) -> tuple[Float[Array, " batch"], Float[Array, " batch"]]:
        inputs, targets = batch
        if self.precision != "float32":
            graph, params, *others = nnx.split(network, nnx.Param, ...)
            network = nnx.merge(graph, self._rounded(params), *others)
            inputs = self._rounded(inputs)._replace(guides=inputs.guides, leads=inputs.leads)
        losses = self.loss(network(inputs), targets.value, targets.censored)
        return (losses * targets.weight).sum(axis=(0, 1)), targets.weight.sum(axis=(0, 1))

    def _rounded(self, tree: Any) -> Any:
        return jax.tree.map(lambda array: array.astype(self.precision), tree)
