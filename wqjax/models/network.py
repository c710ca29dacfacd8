"""The forecasting network: a sharing structure, a tower for each task, and a head."""

from dataclasses import dataclass
from typing import Any, Literal

import chex
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from wqjax.models.heads import CurveHead, DirectHead, LeadHead
from wqjax.models.inputs import Inputs
from wqjax.models.layers import TaskMLP
from wqjax.models.sharing import SHARING
from wqjax.models.towers import TOWERS, Tower


@dataclass(frozen=True)
class Architecture:
    """The sizes and kinds of a network's parts.

    Attributes:
        towers: The kind and depth of each task's tower.
        summaries: The number of context and extra features.
        tied: Tasks share their kernels and keep their own biases.
        own_heads: Tied tasks also get a head each, so that a covariate can push them different ways.
        head: A `LeadHead` or a `CurveHead`, where there are guides.
    """

    sharing: str
    towers: tuple[tuple[str, int], ...]
    width: int
    window: int
    channels: int
    summaries: int
    guides: int
    horizon: int
    tied: bool = False
    own_heads: bool = False
    final_relu: bool = False
    tower_dropout: bool = False
    head: Literal["leads", "curves"] = "leads"
    cues: int = 0
    trusted_guide: int | None = None

    @property
    def floats_per_row(self) -> int:
        """The size of one layer's output for one example, which sets how many examples a step takes at a time."""
        steps = self.window if any(TOWERS[kind].reads_sequence for kind, _ in self.towers) else 1
        return len(self.towers) * max(steps * self.width, self.window * self.channels)

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """Tasks with the same kind and depth of tower, which run as one."""
        kinds = dict.fromkeys(self.towers)
        return tuple(tuple(task for task, tower in enumerate(self.towers) if tower == kind) for kind in kinds)


class Network(nnx.Module):
    """An MLP tower reads everything at once. For the others, sharing runs at each time step, so that they read
    real time, and the summaries join after the tower."""

    def __init__(self, architecture: Architecture, *, dropout: float | None = None, rngs: nnx.Rngs) -> None:
        self.architecture = shape = architecture
        tasks, width, tied = len(shape.towers), shape.width, shape.tied
        self.groups, structure = shape.groups, SHARING[shape.sharing]
        in_towers = dropout if shape.tower_dropout or not structure.has_dropout else None
        self.sharing: nnx.Dict[Any] = nnx.Dict()
        self.towers: nnx.List[Tower] = nnx.List()
        self.joins: nnx.Dict[TaskMLP] = nnx.Dict()
        for number, group in enumerate(self.groups):
            kind, depth = shape.towers[group[0]]
            view = "steps" if TOWERS[kind].reads_sequence else "flat"
            if view not in self.sharing:
                inputs = shape.channels if view == "steps" else shape.window * shape.channels + shape.summaries
                self.sharing[view] = structure(tasks, inputs, width, tied=tied, dropout=dropout, rngs=rngs)
            tower = len(group), self.sharing[view].outputs, width, depth, shape.window
            self.towers.append(TOWERS[kind](*tower, tied=tied, dropout=in_towers, rngs=rngs))
            if view == "steps" and shape.summaries:
                sizes = (width + shape.summaries, width)
                self.joins[str(number)] = TaskMLP(len(group), sizes, tied=tied, rngs=rngs)
        self.head = _head(shape, rngs)

    def __call__(self, inputs: Inputs) -> Float[Array, "knot lead task batch"]:
        shape = self.architecture
        chex.assert_shape(inputs.window, (len(shape.towers), shape.window, None, shape.channels))
        chex.assert_shape(inputs.guides, (shape.guides, None, len(shape.towers), inputs.window.shape[2]))
        shared = {view: layer(_view(inputs, view)) for view, layer in self.sharing.items()}
        features = []
        for number, (group, tower) in enumerate(zip(self.groups, self.towers, strict=True)):
            given = _of_tasks(shared["steps" if tower.reads_sequence else "flat"], group)
            hidden = tower(given)
            if str(number) in self.joins:
                parts = [hidden, _of_tasks(inputs.context, group), _of_tasks(inputs.extra, group)]
                hidden = self.joins[str(number)](jnp.concatenate(parts, axis=-1))
            features.append(hidden)
        in_task_order = tuple(np.argsort(np.concatenate(self.groups)))
        return self.head(_of_tasks(jnp.concatenate(features), in_task_order), inputs)

    def gate_weights(self, inputs: Inputs) -> Float[Array, "batch task source"]:
        """What a gated structure gives each of its sources, averaged over the window's steps."""
        view, layer = next(iter(self.sharing.items()))
        weights = layer.gate_weights(_view(inputs, view))
        return (weights.mean(axis=1) if view == "steps" else weights).swapaxes(0, 1)


def _head(shape: Architecture, rngs: nnx.Rngs) -> LeadHead | CurveHead | DirectHead:
    sizes = len(shape.towers), shape.width
    options: dict[str, Any] = {"tied": shape.tied, "rngs": rngs}
    if not shape.guides:
        return DirectHead(*sizes, shape.horizon, relu=shape.final_relu, **options)
    if shape.head == "curves":
        return CurveHead(*sizes, shape.guides, shape.horizon, own=shape.own_heads, **options)
    return LeadHead(*sizes, shape.guides, shape.cues, trusted=shape.trusted_guide, own=shape.own_heads, **options)


def _view(inputs: Inputs, view: str) -> Float[Array, "task *rows feature"]:
    return inputs.window if view == "steps" else inputs.flat()


def _of_tasks(array: Float[Array, "#all *rest"], tasks: tuple[int, ...]) -> Float[Array, "#task *rest"]:
    if len(array) == 1:
        return array
    if tasks == tuple(range(tasks[0], tasks[0] + len(tasks))):
        return array[tasks[0] : tasks[0] + len(tasks)]
    return jnp.stack([array[task] for task in tasks])
