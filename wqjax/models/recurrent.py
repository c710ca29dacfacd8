"""LSTM and GRU layers for all tasks at once, with the inputs projected before the loop and the gates fused.

Their gradients are written out. Autodiff would store a dozen arrays a step and add up the weights' gradient
inside the loop; here the loop back through time only carries the state's.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from wqjax.models.layers import TaskDense, sum_rows, task_matmul, uniform, worth_unrolling, zeros

Sequences = Float[Array, "task time batch feature"]
Kernel = Float[Array, "#task width gates"]
Bias = Float[Array, "task 1 feature"]


class LSTMLayer(nnx.Module):
    """Gates in the order input, forget, candidate, output."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rngs: nnx.Rngs) -> None:
        self.projection = TaskDense(tasks, inputs, 4 * width, tied=tied, rngs=rngs)
        self.projection.bias = nnx.Param(np.tile(np.array([0, 1, 0, 0], np.float32).repeat(width), (tasks, 1)))
        self.recurrent = uniform(rngs, (1 if tied else tasks, width, 4 * width), 3 * width)

    def __call__(self, inputs: Float[Array, "#task time batch input"]) -> Sequences:
        return _lstm(*_projected(self.projection, inputs), self.recurrent[...])


class GRULayer(nnx.Module):
    """Gates in the order reset, update, candidate. The reset acts on the projected state and its bias."""

    def __init__(self, tasks: int, inputs: int, width: int, *, tied: bool, rngs: nnx.Rngs) -> None:
        self.projection = TaskDense(tasks, inputs, 3 * width, tied=tied, rngs=rngs)
        self.recurrent = uniform(rngs, (1 if tied else tasks, width, 3 * width), 3 * width)
        self.candidate_bias = zeros(tasks, 1, width)

    def __call__(self, inputs: Float[Array, "#task time batch input"]) -> Sequences:
        return _gru(*_projected(self.projection, inputs), self.recurrent[...], self.candidate_bias[...])


def _lstm_forward(projected: Sequences, bias: Bias, kernel: Kernel) -> tuple[Sequences, Any]:
    def step(state: tuple[Array, Array], given: Array) -> Any:
        hidden, cell = state
        gates = _lstm_gates(given + bias + task_matmul(hidden, kernel))
        admit, keep, candidate, emit = jnp.split(gates, 4, axis=-1)
        new_cell = keep * cell + admit * candidate
        squashed = jnp.tanh(new_cell)
        return (emit * squashed, new_cell), (emit * squashed, gates, cell, squashed)

    start = jnp.zeros_like(projected[:, 0, :, : kernel.shape[1]])
    outputs, *kept = _over_time(step, (start, start), (projected,))
    return outputs, (kernel, outputs, *kept)


def _lstm_gates(logits: Float[Array, "task batch gates"]) -> Float[Array, "task batch gates"]:
    """All four in one pass, as a sigmoid is a shifted and halved tanh."""
    half = np.array([0.5, 0.5, 1, 0.5], logits.dtype).repeat(logits.shape[-1] // 4)
    return jnp.tanh(logits * half) * half + (1 - half)


def _lstm_backward(kept: Any, to_outputs: Sequences) -> Any:
    kernel, outputs, *each_step = kept
    backwards = kernel.swapaxes(1, 2)

    def step(state: tuple[Array, Array], to_output: Array, gates: Array, cell: Array, squashed: Array) -> Any:
        admit, keep, candidate, emit = jnp.split(gates, 4, axis=-1)
        to_hidden = state[0] + to_output
        to_cell = state[1] + to_hidden * emit * (1 - squashed * squashed)
        to_logits = jnp.concatenate(
            [
                to_cell * candidate * admit * (1 - admit),
                to_cell * cell * keep * (1 - keep),
                to_cell * admit * (1 - candidate * candidate),
                to_hidden * squashed * emit * (1 - emit),
            ],
            axis=-1,
        )
        return (task_matmul(to_logits, backwards), to_cell * keep), (to_logits,)

    end = jnp.zeros_like(outputs[:, 0])
    (to_logits,) = _over_time(step, (end, end), (to_outputs, *each_step), reverse=True)
    return to_logits, _to_bias(to_logits), _to_kernel(kernel, _delayed(outputs), to_logits)


def _gru_forward(projected: Sequences, bias: Bias, kernel: Kernel, candidate_bias: Bias) -> tuple[Sequences, Any]:
    width = kernel.shape[1]

    def step(hidden: Array, given: Array) -> Any:
        (to_gates, to_candidate), (recalled_gates, recalled) = (
            jnp.split(each, [2 * width], axis=-1) for each in (given + bias, task_matmul(hidden, kernel))
        )
        gates = jnp.tanh((to_gates + recalled_gates) / 2) / 2 + 0.5
        reset, update = jnp.split(gates, 2, axis=-1)
        candidate = jnp.tanh(to_candidate + reset * (recalled + candidate_bias))
        hidden = candidate + update * (hidden - candidate)
        return hidden, (hidden, gates, candidate, recalled + candidate_bias)

    outputs, *kept = _over_time(step, jnp.zeros_like(projected[:, 0, :, :width]), (projected,))
    return outputs, (kernel, outputs, *kept)


def _gru_backward(kept: Any, to_outputs: Sequences) -> Any:
    kernel, outputs, *each_step = kept
    backwards, earlier, width = kernel.swapaxes(1, 2), _delayed(outputs), kernel.shape[1]

    def step(to_later: Array, to_output: Array, hidden: Array, gates: Array, candidate: Array, recalled: Array) -> Any:
        reset, update = jnp.split(gates, 2, axis=-1)
        to_hidden = to_later + to_output
        to_candidate = to_hidden * (1 - update) * (1 - candidate * candidate)
        to_gates = [
            to_candidate * recalled * reset * (1 - reset),
            to_hidden * (hidden - candidate) * update * (1 - update),
        ]
        to_recalled = jnp.concatenate([*to_gates, to_candidate * reset], axis=-1)
        to_earlier = to_hidden * update + task_matmul(to_recalled, backwards)
        return to_earlier, (jnp.concatenate([*to_gates, to_candidate], axis=-1), to_recalled)

    end = jnp.zeros_like(outputs[:, 0])
    to_given, to_recalled = _over_time(step, end, (to_outputs, earlier, *each_step), reverse=True)
    to_candidate_bias = _to_bias(to_recalled)[..., 2 * width :]
    return to_given, _to_bias(to_given), _to_kernel(kernel, earlier, to_recalled), to_candidate_bias


def _with_gradient(forward: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Sequences]:
    layer = jax.custom_vjp(lambda *arguments: forward(*arguments)[0])
    layer.defvjp(forward, backward)
    return layer


_lstm = _with_gradient(_lstm_forward, _lstm_backward)
_gru = _with_gradient(_gru_forward, _gru_backward)


def _projected(projection: TaskDense, inputs: Float[Array, "#task time batch input"]) -> tuple[Sequences, Bias]:
    """The bias stays apart, since adding it inside the loop costs nothing."""
    projected, bias = task_matmul(inputs, projection.kernel[...]), projection.bias[...][:, None]
    return jnp.broadcast_to(projected, (len(bias), *projected.shape[1:])), bias


def _over_time(step: Callable[..., Any], state: Any, sequences: tuple[Array, ...], reverse: bool = False) -> Any:
    """Like `scan`, but along the second axis, which saves transposing every sequence there and back."""
    length = sequences[0].shape[1]

    if worth_unrolling(length):
        order, kept = slice(None, None, -1 if reverse else 1), []
        for time in range(length)[order]:
            state, outputs = step(state, *(each[:, time] for each in sequences))
            kept.append(outputs)
        return [jnp.stack(each, axis=1) for each in zip(*kept[order], strict=True)]

    def time_of(count: Any) -> Any:
        return length - 1 - count if reverse else count

    def read(count: Any) -> list[Array]:
        time = time_of(jnp.minimum(count, length - 1))
        return [jax.lax.dynamic_index_in_dim(each, time, 1, False, allow_negative_indices=False) for each in sequences]

    def write(sequence: Array, output: Array, count: Any) -> Array:
        return jax.lax.dynamic_update_index_in_dim(sequence, output, time_of(count), 1, allow_negative_indices=False)

    # Each step's inputs are read a step early: a slice that XLA fuses into arithmetic stops it vectorising.
    def advance(count: Any, carry: Any) -> Any:
        state, outputs = step(carry[0], *carry[1])
        return state, read(count + 1), [write(*pair, count) for pair in zip(carry[2], outputs, strict=True)]

    shapes = jax.eval_shape(step, state, *read(0))[1]
    blanks = [jax.lax.empty((each.shape[0], length, *each.shape[1:]), each.dtype) for each in shapes]
    return jax.lax.fori_loop(0, length, advance, (state, read(0), blanks))[2]


def _delayed(outputs: Sequences) -> Sequences:
    return jnp.pad(outputs[:, :-1], ((0, 0), (1, 0), (0, 0), (0, 0)))


def _to_bias(to_logits: Sequences) -> Bias:
    return sum_rows(to_logits)[:, None]


def _to_kernel(kernel: Kernel, inputs: Sequences, to_logits: Sequences) -> Kernel:
    rows, to_rows = (each.reshape(len(kernel), -1, each.shape[-1]) for each in (inputs, to_logits))
    return jnp.einsum("kri,kro->kio", rows, to_rows)
