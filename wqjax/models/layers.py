"""Dense layers for all tasks at once.

Initial weights are drawn with NumPy: `jax.random` would compile a program for each shape.
"""

from collections.abc import Sequence
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float


def uniform(rng: np.random.Generator, shape: tuple[int, ...], fan_in: int, gain: float = 1.0) -> nnx.Param:
    bound = gain * np.sqrt(3 / max(fan_in, 1))
    return nnx.Param(rng.uniform(-bound, bound, shape).astype(np.float32))


def zeros(*shape: int) -> nnx.Param:
    return nnx.Param(np.zeros(shape, np.float32))


def task_matmul(
    inputs: Float[Array, "#task *rows input"], kernel: Float[Array, "#task input output"]
) -> Float[Array, "task *rows output"]:
    """One matmul for all tasks. A task axis of length one is shared by them all."""
    rows, outputs = inputs.shape[1:-1], kernel.shape[-1]
    if len(kernel) == 1:
        return (inputs.reshape(-1, inputs.shape[-1]) @ kernel[0]).reshape(len(inputs), *rows, outputs)
    flat = inputs.reshape(len(inputs), -1, inputs.shape[-1])
    return jnp.matmul(flat, kernel).reshape(len(kernel), *rows, outputs)


class TaskDense(nnx.Module):
    """A dense layer for each task. Tied tasks share the kernel and keep their own biases."""

    def __init__(
        self,
        tasks: int,
        inputs: int,
        outputs: int,
        *,
        tied: bool,
        rng: np.random.Generator,
        gain: float = 1.0,
    ) -> None:
        self.kernel = uniform(rng, (1 if tied else tasks, inputs, outputs), inputs, gain)
        self.bias = zeros(tasks, outputs)

    def __call__(self, inputs: Float[Array, "#task *rows input"]) -> Float[Array, "task *rows output"]:
        bias = jnp.expand_dims(self.bias[...], range(1, inputs.ndim - 1))
        return task_matmul(inputs, self.kernel[...]) + bias


class TaskMLP(nnx.Module):
    """Dense layers through `sizes`, each followed by a ReLU."""

    def __init__(self, tasks: int, sizes: Sequence[int], *, tied: bool, rng: np.random.Generator) -> None:
        self.layers = nnx.List([TaskDense(tasks, *pair, tied=tied, rng=rng) for pair in pairwise(sizes)])

    def __call__(self, inputs: Float[Array, "#task *rows input"]) -> Float[Array, "task *rows output"]:
        for layer in self.layers:
            inputs = jax.nn.relu(layer(inputs))
        return inputs


def side_by_side(inputs: Float[Array, "task *rows feature"]) -> Float[Array, "1 *rows task*feature"]:
    """Every task's features concatenated, as the input of a layer that sees them all."""
    return jnp.moveaxis(inputs, 0, -2).reshape(1, *inputs.shape[1:-1], -1)
