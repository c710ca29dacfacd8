"""What each member of a batch trains on, and in which order."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int, UInt32

from wqjax.engine.programs import PADDING


@dataclass(frozen=True, eq=False)
class Member:
    """A seed, a trial of a sweep or a fold.

    Attributes:
        weights: Where training starts, from `flatten`.
        train_rows: Row numbers for the loss. With two axes, a batch takes whole groups, padded with -1.
        validation_rows: Rows that pick the best round. Without any, the last round is kept.
        rounds: The most rounds that it trains for.
    """

    seed: int
    weights: Float[np.ndarray, " weight"]
    train_rows: Int[np.ndarray, "group *row"]
    validation_rows: Int[np.ndarray, " row"]
    rounds: int
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    dropout: float = 0.0

    def batches(
        self, round_number: int, steps: int, batch: int
    ) -> tuple[Int[np.ndarray, "step row"], UInt32[np.ndarray, "step row"]]:
        """A round's rows and dropout salts. They follow from the seed and the round, so a resume repeats them."""
        groups, first = len(self.train_rows), round_number * steps * batch
        epochs = range(first // groups, math.ceil((first + steps * batch) / groups))
        order = np.concatenate([np.random.default_rng([self.seed, 0, e]).permutation(groups) for e in epochs])
        rows = self.train_rows[order[first % groups :][: steps * batch]].reshape(steps, -1).astype(np.int32)
        salts = np.random.default_rng([self.seed, 1, round_number]).integers(0, 2**32, rows.shape, np.uint32)
        return rows, salts


def stack_padded(rows: Sequence[Int[np.ndarray, " _row"]]) -> Int[np.ndarray, "list row"]:
    longest = max(map(len, rows))
    return np.stack([np.pad(each, (0, longest - len(each)), constant_values=PADDING) for each in rows])
