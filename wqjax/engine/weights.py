"""A module's parameters as one flat vector, so that the optimiser and checkpoints handle a single buffer."""

import math
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float


@dataclass(frozen=True)
class Blueprint:
    """All of a module but its numbers. Equal blueprints share compiled programs."""

    graph: Any
    tree: Any
    shapes: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, module: nnx.Module) -> "Blueprint":
        graph, state = nnx.split(module)
        leaves, tree = jax.tree.flatten(state)
        return cls(graph, tree, tuple(leaf.shape for leaf in leaves))

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def module(self, weights: Float[Array, " weight"]) -> Any:
        pieces = jnp.split(weights, np.cumsum([math.prod(shape) for shape in self.shapes[:-1]]))
        leaves = [piece.reshape(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]
        return nnx.merge(self.graph, jax.tree.unflatten(self.tree, leaves))


def flatten(module: nnx.Module) -> Float[np.ndarray, " weight"]:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(nnx.state(module))], dtype=np.float32)
