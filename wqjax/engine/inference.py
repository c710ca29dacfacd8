"""Runs every member on many rows, in blocks of one size, so that one compiled program serves any data."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import PartitionSpec
from jaxtyping import Int

from wqjax.engine.batches import Gather, take_rows
from wqjax.engine.compiling import Program, remembered
from wqjax.engine.devices import BATCH, MEMBER, Layout, Workload
from wqjax.engine.options import row_count
from wqjax.engine.placement import devices_for
from wqjax.engine.stack import Arrays, Stack, Structure

BLOCK_ROWS = 1_024


def apply(
    modules: Stack | Iterable[nnx.Module],
    function: Callable[[Any, Any], Any],
    data: Any,
    rows: Int[np.ndarray, " row"] | None = None,
    *,
    mean: bool = False,
    cut: Gather = take_rows,
    gather: Gather = take_rows,
    floats_per_row: int = 1,
) -> Any:
    """`function(module, batch)` for each member in evaluation mode, on this host's devices: (member, row, ...).

    Args:
        modules: A `Stack` keeps its weights on the devices from one call to the next.
        rows: By default, all.
        mean: Give the members' mean, (row, ...), which takes less memory.
        cut: Makes a block of the data from `(data, rows)`, on the host.
        gather, floats_per_row: As for `fit`. `gather` is given a block and rows of that block.
    """
    stack = Stack.of(modules)
    rows = np.arange(row_count(data)) if rows is None else np.asarray(rows)

    def one_row(arrays: Arrays, block: Any) -> Any:
        return function(stack.structure.module(arrays), gather(block, jnp.arange(1)))

    arguments = {name: array[0] for name, array in stack.arrays.items()}, cut(data, rows[:1])
    devices = devices_for(one_row, arguments, len(rows), len(stack), BLOCK_ROWS)
    local = [device for device in devices if device.process_index == jax.process_index()]
    layout = Layout.choose(len(stack), BLOCK_ROWS, local)
    if layout not in stack.placed:
        stack.placed[layout] = layout.spread(stack.arrays)
    program = _program(stack.structure, function, gather, floats_per_row, layout)

    def block(some: Int[np.ndarray, " row"]) -> Any:
        outputs = layout.collect(program(layout.replicate(cut(data, some)), stack.placed[layout]))
        return jax.tree.map(lambda output: output.mean(axis=0) if mean else output.swapaxes(0, 1), outputs)

    outputs = blockwise(block, rows)
    return outputs if mean else jax.tree.map(lambda output: output.swapaxes(0, 1), outputs)


def blockwise(function: Callable[[Int[np.ndarray, " row"]], Any], rows: Int[np.ndarray, " row"]) -> Any:
    """`function` on `BLOCK_ROWS` of `rows` at a time, joined on the first axis. The last row fills the last block."""
    chex.assert_scalar_positive(len(rows))
    joined = None
    for first in range(0, len(rows), BLOCK_ROWS):
        outputs = function(rows[np.arange(first, first + BLOCK_ROWS).clip(max=len(rows) - 1)])
        if joined is None:
            joined = jax.tree.map(lambda output: np.empty((len(rows), *output.shape[1:]), output.dtype), outputs)
        for whole, output in zip(jax.tree.leaves(joined), jax.tree.leaves(outputs), strict=True):
            whole[first : first + BLOCK_ROWS] = np.asarray(output)[: len(rows) - first]
    return joined


@remembered
def _program(structure: Structure, function: Any, gather: Gather, floats_per_row: int, layout: Layout) -> Program:
    own_rows = BLOCK_ROWS // layout.mesh.shape[BATCH]
    piece = math.gcd(own_rows, 2 ** int(math.log2(layout.rows_at_a_time(floats_per_row))))

    def member(block: Any, arrays: Arrays) -> Any:
        rows = jax.lax.axis_index(BATCH) * own_rows + jnp.arange(own_rows).reshape(-1, piece)
        outputs = jax.lax.map(lambda some: function(structure.module(arrays), gather(block, some)), rows)
        chex.assert_tree_shape_prefix(outputs, rows.shape, custom_message="The function must keep the row axis first.")
        return jax.tree.map(lambda output: output.reshape(own_rows, *output.shape[2:]), outputs)

    return Program(
        "apply", layout.over_members(member, out=PartitionSpec(MEMBER, BATCH)), layout, Workload(piece, floats_per_row)
    )
