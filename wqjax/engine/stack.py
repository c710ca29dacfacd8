"""Modules of one structure as arrays with a leading member axis, which is how compiled programs take them."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from wqjax.errors import InputError
from wqjax.signatures import signature

Arrays = dict[str, Any]


class Leaf(NamedTuple):
    """An array of a module, named by its path there. `generator` is that of a random key, held as plain integers."""

    name: str
    shape: tuple[int, ...]
    kind: type
    generator: str | None


@dataclass(frozen=True)
class Structure:
    """All of a module but its numbers. Equal structures share compiled programs."""

    training_graph: Any
    evaluation_graph: Any
    tree: Any
    leaves: tuple[Leaf, ...]

    @classmethod
    def of(cls, module: nnx.Module) -> "Structure":
        module = nnx.clone(module)
        module.train()
        training_graph, state = nnx.split(module)
        module.eval()
        leaves = tuple(
            Leaf(name, np.shape(array), kind, str(jax.random.key_impl(array)) if is_key(array) else None)
            for name, kind, array in _walk(state)
        )
        return cls(training_graph, nnx.graphdef(module), jax.tree.structure(state), leaves)

    def shapes(self, *kinds: type) -> dict[str, tuple[int, ...]]:
        """Those of the variables of some kinds, such as `nnx.Param`, in the module's order."""
        return {leaf.name: leaf.shape for leaf in self.leaves if issubclass(leaf.kind, kinds)}

    def module(self, arrays: Arrays, training: bool = False) -> Any:
        values = [
            jax.random.wrap_key_data(arrays[leaf.name], impl=leaf.generator) if leaf.generator else arrays[leaf.name]
            for leaf in self.leaves
        ]
        graph = self.training_graph if training else self.evaluation_graph
        return nnx.merge(graph, jax.tree.unflatten(self.tree, values))

    def ravel(self, arrays: Arrays) -> Any:
        """The parameters as one vector, after any leading axes."""
        parts = [
            arrays[name].reshape(*arrays[name].shape[: arrays[name].ndim - len(shape)], math.prod(shape))
            for name, shape in self.shapes(nnx.Param).items()
        ]
        return parts[0].__array_namespace__().concatenate(parts, axis=-1)

    def unravel(self, vector: Any) -> Arrays:
        shapes = self.shapes(nnx.Param)
        ends = np.cumsum([math.prod(shape) for shape in shapes.values()])
        chex.assert_axis_dimension(vector, -1, ends[-1])
        parts = vector.__array_namespace__().split(vector, ends[:-1], axis=-1)
        return {name: part.reshape((*part.shape[:-1], *shapes[name])) for name, part in zip(shapes, parts, strict=True)}


@dataclass(frozen=True, eq=False)
class Stack:
    """Members of one structure. `arrays` are NumPy's, by name; `placed` has their copies on devices."""

    structure: Structure
    arrays: Arrays
    placed: dict[Any, Arrays] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, modules: "Stack | Iterable[nnx.Module]") -> "Stack":
        if isinstance(modules, Stack):
            return modules
        first, *others = modules
        if len({_outline(module) for module in (first, *others)}) > 1:
            raise InputError(
                "The members differ in their shapes or static attributes, so one program cannot run them all. "
                "Hold a setting that differs by member in an nnx.Variable, as wqjax.models.Dropout does."
            )
        members = [arrays_of(module) for module in (first, *others)]
        return cls(Structure.of(first), {name: np.stack([each[name] for each in members]) for name in members[0]})

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def modules(self) -> list[Any]:
        """Each member, in evaluation mode."""
        members = ({name: jnp.asarray(array[n]) for name, array in self.arrays.items()} for n in range(len(self)))
        return [self.structure.module(arrays) for arrays in members]

    def take(self, members: Sequence[int] | np.ndarray) -> "Stack":
        return Stack(self.structure, {name: array[np.asarray(members)] for name, array in self.arrays.items()})

    def updated(self, arrays: Mapping[str, np.ndarray]) -> "Stack":
        """With some arrays replaced, for any number of members. The others are repeated to match."""
        stack = self.take(np.arange(len(next(iter(arrays.values())))) % len(self))
        chex.assert_trees_all_equal_shapes(dict(arrays), {name: stack.arrays[name] for name in arrays})
        return Stack(self.structure, stack.arrays | dict(arrays))


def member_rngs(*seed: int) -> nnx.Rngs:
    """Random streams that no other tuple of numbers of this length gives."""
    words: Any = np.random.SeedSequence(seed).generate_state(2)
    return nnx.Rngs(jax.random.wrap_key_data(words, impl="threefry2x32"))


def construct(module: Callable[..., nnx.Module], rngs: nnx.Rngs) -> nnx.Module:
    """Flax's own layers take `rngs` by keyword alone."""
    built = module(rngs=rngs) if "rngs" in signature(module).parameters else module(rngs)
    if not isinstance(built, nnx.Module):
        raise InputError(f"{module!r} gave a {type(built).__name__}. It must build a flax.nnx.Module.")
    return built


def arrays_of(module: nnx.Module) -> Arrays:
    return {name: key_as_integers(array) for name, _, array in _walk(nnx.state(module))}


def is_key(array: Any) -> bool:
    return hasattr(array, "dtype") and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)


def key_as_integers(array: Any) -> Any:
    return jax.random.key_data(array) if is_key(array) else array


def path_name(path: Sequence[Any]) -> str:
    return jax.tree_util.keystr(tuple(path), simple=True, separator="/")


def without_addresses(text: object) -> str:
    """Printed functions and objects show where they lie in memory, which differs between equal ones."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(text))


def _walk(state: Any) -> Iterator[tuple[str, type, Any]]:
    for path, node in jax.tree.leaves_with_path(state, is_leaf=lambda node: isinstance(node, nnx.Variable)):
        for inner, array in jax.tree.leaves_with_path(node):
            yield path_name(path + inner[1:]), type(node), array


def _outline(module: nnx.Module) -> tuple[Any, ...]:
    graph, state = nnx.split(module)
    return without_addresses(graph.attributes), *(np.shape(array) for array in jax.tree.leaves(state))
