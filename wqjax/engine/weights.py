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
    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    floats_per_row: int

    @classmethod
    def of(cls, module: nnx.Module, floats_per_row: int = 1) -> "Blueprint":
        """`floats_per_row` is the size of a typical layer's output for one row."""
        graph, state = nnx.split(module)
        leaves, tree = jax.tree.flatten_with_path(state)
        names = tuple(jax.tree_util.keystr(path[:-1], simple=True, separator="/") for path, _ in leaves)
        return cls(graph, tree, names, tuple(leaf.shape for _, leaf in leaves), floats_per_row)

    @property
    def size(self) -> int:
        return sum(map(math.prod, self.shapes))

    def module(self, weights: Float[Array, " weight"]) -> Any:
        return nnx.merge(self.graph, jax.tree.unflatten(self.tree, self._pieces(weights, jnp)))

    def named(self, weights: Float[np.ndarray, "*member weight"]) -> dict[str, np.ndarray]:
        """Each parameter by its path in the module, which outlasts a change in their order."""
        return dict(zip(self.names, map(np.ascontiguousarray, self._pieces(weights, np)), strict=True))

    def joined(self, named: dict[str, np.ndarray]) -> Float[np.ndarray, "member weight"]:
        """The reverse of `named`."""
        sizes = zip(self.names, map(math.prod, self.shapes), strict=True)
        return np.concatenate([named[name].reshape(len(named[name]), size) for name, size in sizes], axis=1)

    def _pieces(self, weights: Any, numerics: Any) -> list[Any]:
        pieces = numerics.split(weights, np.cumsum([math.prod(shape) for shape in self.shapes[:-1]]), axis=-1)
        return [each.reshape(*weights.shape[:-1], *shape) for each, shape in zip(pieces, self.shapes, strict=True)]


def flatten(module: nnx.Module) -> Float[np.ndarray, " weight"]:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(nnx.state(module))], dtype=np.float32)
