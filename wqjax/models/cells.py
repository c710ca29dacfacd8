"""One time step of an LSTM or a GRU and its gradient, without the matmuls, which their callers arrange.

Both take four blocks of logits, and carry a memory beside their output. A GRU's memory is its output.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

State = Float[Array, "*rows width"]
Logits = Float[Array, "*rows 4*width"]
Blocks = tuple[int, ...]
ALL = (0, 1, 2, 3)


class Cell(NamedTuple):
    """The equations of a kind of recurrent layer.

    Attributes:
        forward: `(logits, memory) -> (output, memory, what the gradient needs)`.
        backward: `(what it needs, to_output, to_memory) -> (the four blocks of to_logits, to_memory)`.
        from_input, from_state: The blocks of logits that the input's kernel and the state's kernel add to.
    """

    forward: Callable[[Logits, State], tuple[State, State, tuple[Array, ...]]]
    backward: Callable[[Any, State, State], tuple[list[State], State]]
    from_input: Blocks
    from_state: Blocks


def in_four_blocks(*terms: tuple[Float[Array, "*rows gates"], Blocks]) -> Logits:
    """The sum of some columns that each belong in some of the blocks."""
    if all(blocks == ALL for _, blocks in terms):
        return functools.reduce(jnp.add, (columns for columns, _ in terms))
    parts = [dict(zip(blocks, jnp.split(columns, len(blocks), axis=-1), strict=True)) for columns, blocks in terms]
    zero = jnp.zeros_like(parts[0][0])
    return jnp.concatenate([sum((each[block] for each in parts if block in each), zero) for block in ALL], axis=-1)


def _sigmoid(logits: State) -> State:
    return jnp.tanh(logits / 2) / 2 + 0.5


def _lstm_forward(logits: Logits, cell: State) -> tuple[State, State, tuple[Array, ...]]:
    # All four gates in one pass, as a sigmoid is a shifted and halved tanh.
    half = np.array([0.5, 0.5, 1, 0.5], logits.dtype).repeat(cell.shape[-1]).reshape(*[1] * (cell.ndim - 1), -1)
    gates = jnp.tanh(logits * half) * half + (1 - half)
    admit, keep, candidate, emit = jnp.split(gates, 4, axis=-1)
    new_cell = keep * cell + admit * candidate
    squashed = jnp.tanh(new_cell)
    return emit * squashed, new_cell, (gates, cell, squashed)


def _lstm_backward(kept: Any, to_output: State, to_memory: State) -> tuple[list[State], State]:
    gates, cell, squashed = kept
    admit, keep, candidate, emit = jnp.split(gates, 4, axis=-1)
    to_cell = to_memory + to_output * emit * (1 - squashed * squashed)
    to_logits = [
        to_cell * candidate * admit * (1 - admit),
        to_cell * cell * keep * (1 - keep),
        to_cell * admit * (1 - candidate * candidate),
        to_output * squashed * emit * (1 - emit),
    ]
    return to_logits, to_cell * keep


def _gru_forward(logits: Logits, hidden: State) -> tuple[State, State, tuple[Array, ...]]:
    reset, update, given, recalled = jnp.split(logits, 4, axis=-1)
    reset, update = _sigmoid(reset), _sigmoid(update)
    candidate = jnp.tanh(given + reset * recalled)
    output = candidate + update * (hidden - candidate)
    return output, output, (reset, update, candidate, recalled, hidden)


def _gru_backward(kept: Any, to_output: State, to_memory: State) -> tuple[list[State], State]:
    reset, update, candidate, recalled, hidden = kept
    to_hidden = to_output + to_memory
    to_candidate = to_hidden * (1 - update) * (1 - candidate * candidate)
    to_logits = [
        to_candidate * recalled * reset * (1 - reset),
        to_hidden * (hidden - candidate) * update * (1 - update),
        to_candidate,
        to_candidate * reset,
    ]
    return to_logits, to_hidden * update


LSTM = Cell(_lstm_forward, _lstm_backward, ALL, ALL)
GRU = Cell(_gru_forward, _gru_backward, (0, 1, 2), (0, 1, 3))
