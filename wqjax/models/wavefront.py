"""Stacked recurrent layers for an accelerator, where each launch costs more than a small layer's arithmetic.

At tick t, layer n takes its step t - n, so all layers advance in one matmul: `steps + depth - 1` ticks do the work of
`steps * depth`. A layer's operand is its input, its last output, and ones that bring in the bias. Until a layer's
turn comes its operand is zero, which leaves either cell at rest.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from wqjax.models.cells import Cell, in_four_blocks
from wqjax.models.dropout import Dropout
from wqjax.models.layers import worth_unrolling
from wqjax.models.recurrent import RecurrentLayer

# Columns of ones. All but the first meet zeros, and keep the rows aligned for tensor cores.
ONES = 8
# With more logits than this in a tick, the gradient works them out again, as they would fill the memory.
FEW_LOGITS = 2**17


def wavefront(
    layers: Sequence[RecurrentLayer], between: Sequence[Dropout], inputs: Float[Array, "#task time batch input"]
) -> Float[Array, "task batch width"]:
    """The last layer's last output, with a dropout `between` each layer and the next."""
    depth, (_, steps, batch, features) = len(layers), inputs.shape
    tasks, width = len(layers[0].bias()), layers[0].recurrent.shape[1]
    widest = max(features, width) if depth > 1 else features
    kernel = jnp.stack([_kernel(layer, widest) for layer in layers])
    inputs, masks = jnp.broadcast_to(_padded(inputs, 3, widest), (tasks, steps, batch, widest)), None
    if any(dropout.acts for dropout in between):
        ones = jnp.ones((tasks, steps, batch, width), inputs.dtype)
        masks = jnp.stack([jnp.roll(_padded(each(ones), 1, steps + depth), n + 1, 1) for n, each in enumerate(between)])

    def advance(tick: Any, state: tuple[Array, Array], given: Float[Array, "task batch input"]) -> Any:
        hidden, memory = state
        below = _padded(hidden[:-1] if masks is None else hidden[:-1] * masks[:, :, tick], 3, max(widest, width))
        begun = jnp.broadcast_to(jnp.arange(depth).reshape(-1, 1, 1, 1) <= tick, (*hidden.shape[:-1], ONES))
        operand = jnp.concatenate([jnp.concatenate([given[None], below[..., :widest]]), hidden, begun], axis=-1)
        return _update(layers[0].cell, operand, memory, kernel)

    state = (jnp.zeros((depth, tasks, batch, width), inputs.dtype),) * 2
    sequence = _padded(inputs, 1, steps + depth - 1)
    if worth_unrolling(steps):
        for tick, given in enumerate(jnp.unstack(sequence, axis=1)):
            state = advance(tick, state, given)
    else:
        ticks = jnp.arange(sequence.shape[1]), sequence.swapaxes(0, 1)
        state, _ = jax.lax.scan(lambda state, now: (advance(now[0], state, now[1]), None), state, ticks)
    return state[0][-1]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _update(cell: Cell, operand: Array, memory: Array, kernel: Array) -> tuple[Array, Array]:
    return _forward(cell, operand, memory, kernel)[0]


def _forward(cell: Cell, operand: Array, memory: Array, kernel: Array) -> tuple[tuple[Array, Array], Any]:
    logits = operand @ kernel
    return cell.forward(logits, memory)[:2], (operand, memory, kernel, logits if logits.size <= FEW_LOGITS else None)


def _backward(cell: Cell, saved: Any, to_state: tuple[Array, Array]) -> tuple[Array, Array, Array]:
    # Without the barrier, XLA would keep the forward pass's results after all.
    operand, memory, kernel, logits = saved
    operand, memory, logits, after = jax.lax.optimization_barrier((operand, memory, logits, to_state[1]))
    blocks, to_memory = cell.backward(
        cell.forward(operand @ kernel if logits is None else logits, memory)[2], to_state[0], after
    )
    to_logits = jnp.concatenate(blocks, axis=-1)
    return to_logits @ kernel.mT, to_memory, operand.mT @ to_logits


_update.defvjp(_forward, _backward)


def _kernel(layer: RecurrentLayer, inputs: int) -> Float[Array, "task operand 4*width"]:
    rows = [
        _padded(in_four_blocks((layer.projection.kernel[...], layer.cell.from_input)), 1, inputs),
        in_four_blocks((layer.recurrent[...], layer.cell.from_state)),
        _padded(layer.bias(), 1, ONES),
    ]
    return jnp.concatenate([jnp.broadcast_to(each, (len(rows[-1]), *each.shape[1:])) for each in rows], axis=1)


def _padded(array: Array, axis: int, size: int) -> Array:
    return jnp.pad(array, [(0, (size - length) * (number == axis)) for number, length in enumerate(array.shape)])
