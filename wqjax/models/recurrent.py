"""LSTM and GRU layers for all tasks at once, with the inputs projected before the loop and the gates fused."""

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from wqjax.models.layers import TaskDense, task_matmul, uniform, zeros


class LSTMLayer(nnx.Module):
    """Gates in the order input, forget, candidate, output."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: np.random.Generator) -> None:
        self.projection = TaskDense(tasks, inputs, 4 * width, tied=tied, rng=rng)
        self.projection.bias = nnx.Param(np.tile(np.array([0, 1, 0, 0], np.float32).repeat(width), (tasks, 1)))
        self.recurrent = uniform(rng, (1 if tied else tasks, width, 4 * width), 3 * width)

    def __call__(self, inputs: Float[Array, "#task time batch input"]) -> Float[Array, "task time batch width"]:
        kernel = self.recurrent[...]

        def step(state: tuple[Array, Array], projected: Array) -> tuple[tuple[Array, Array], Array]:
            hidden, cell = state
            admit, keep, candidate, emit = jnp.split(projected + task_matmul(hidden, kernel), 4, axis=-1)
            cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
            hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
            return (hidden, cell), hidden

        projected = self.projection(inputs).swapaxes(0, 1)
        start = jnp.zeros_like(projected[0, ..., : kernel.shape[1]])
        return jax.lax.scan(step, (start, start), projected)[1].swapaxes(0, 1)


class GRULayer(nnx.Module):
    """Gates in the order reset, update, candidate. The reset acts on the projected state and its bias."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rng: np.random.Generator) -> None:
        self.projection = TaskDense(tasks, inputs, 3 * width, tied=tied, rng=rng)
        self.recurrent = uniform(rng, (1 if tied else tasks, width, 3 * width), 3 * width)
        self.candidate_bias = zeros(tasks, 1, width)

    def __call__(self, inputs: Float[Array, "#task time batch input"]) -> Float[Array, "task time batch width"]:
        kernel, bias = self.recurrent[...], self.candidate_bias[...]

        def step(hidden: Array, projected: Array) -> tuple[Array, Array]:
            given, recalled = (
                jnp.split(projected, 3, axis=-1),
                jnp.split(task_matmul(hidden, kernel), 3, axis=-1),
            )
            reset, update = jax.nn.sigmoid(given[0] + recalled[0]), jax.nn.sigmoid(given[1] + recalled[1])
            candidate = jnp.tanh(given[2] + reset * (recalled[2] + bias))
            hidden = candidate + update * (hidden - candidate)
            return hidden, hidden

        projected = self.projection(inputs).swapaxes(0, 1)
        start = jnp.zeros_like(projected[0, ..., : kernel.shape[1]])
        return jax.lax.scan(step, start, projected)[1].swapaxes(0, 1)
