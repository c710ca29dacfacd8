"""Which rows each member trains on, and the drawing of its batches on the device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt32

from wqjax.hashing import scramble

PADDING = -1
FEISTEL_ROUNDS = 6

# (data, rows) -> the batch that a loss is given.
Gather = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Shards:
    """Data too large for the device, in parts that are each trained on for one pass.

    Attributes:
        load: Gives shard 0, 1, 2 and so on for as long as training lasts: always the same for a number, and all
            of one shape. Validation rows have the same places in each.
        rows: The number of rows in a shard.
    """

    load: Callable[[int], Any]
    rows: int


class RowLists(NamedTuple):
    """Each member's rows. Members with the same rows share a line of `table`."""

    table: Int[np.ndarray, "line row *group"]
    line: Int[np.ndarray, " member"]
    length: Int[np.ndarray, " member"]

    @classmethod
    def of(cls, lists: Sequence[np.ndarray]) -> "RowLists":
        distinct = {id(rows): rows for rows in lists}
        lines = {key: line for line, key in enumerate(distinct)}
        line, length = np.array([(lines[id(rows)], len(rows)) for rows in lists], np.int32).T
        return cls(stack_padded(list(distinct.values())), line, length)

    @property
    def are_first_rows(self) -> bool:
        """Whether all members have rows 0, 1, 2 and so on, which needs no table."""
        return np.array_equal(self.table, np.arange(self.table.shape[1])[None])


def take_rows(data: Any, rows: Any) -> Any:
    return jax.tree.map(lambda array: array[rows], data)


def stack_padded(lists: Sequence[np.ndarray]) -> Int[np.ndarray, "list row *group"]:
    table = np.full((len(lists), *np.max([rows.shape for rows in lists], axis=0)), PADDING, np.int32)
    for line, rows in zip(table, lists, strict=True):
        line[tuple(map(slice, rows.shape))] = rows
    return table


def shuffled(positions: UInt32[Array, "*shape"], count: UInt32[Array, ""], seed: UInt32[Array, ""]) -> Array:
    """What lies at `positions` in an endless run of epochs, each a new permutation of `count` things.

    A Feistel network permutes the cells of a near-square grid, and those past `count` go through it again. It
    needs no state and no sort, so a batch costs the same for any number of rows, and a resume repeats it.
    """
    epoch, place = jnp.divmod(positions, count)
    key = scramble(scramble(epoch) ^ seed)
    width = jnp.ceil(jnp.sqrt(count.astype(jnp.float32))).astype(jnp.uint32)
    height = (count + width - 1) // width

    def permute(place: Array) -> Array:
        (moved, fixed), size, other = jnp.divmod(place, width), height, width
        for number in range(FEISTEL_ROUNDS):
            moved += (scramble(key + fixed * FEISTEL_ROUNDS + number) >> 16) * size >> 16
            moved, fixed, size, other = fixed, jnp.where(moved < size, moved, moved - size), other, size
        return moved * width + fixed

    def outside(walk: tuple[Array, Array]) -> Array:
        return walk[1].any()

    def walk_on(walk: tuple[Array, Array]) -> tuple[Array, Array]:
        place = jnp.where(walk[1], permute(walk[0]), walk[0])
        return place, place >= count

    return jax.lax.while_loop(outside, walk_on, (place, jnp.ones(place.shape, bool)))[0].astype(jnp.int32)
