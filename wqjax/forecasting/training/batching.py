"""How the examples reach the engine: all at once, or in shards that go through every origin, epoch after epoch."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Int

from wqjax import engine
from wqjax.engine.batches import PADDING, stack_padded
from wqjax.features.training_set import TrainingSet
from wqjax.features.windows import Examples
from wqjax.forecasting.config import TrainingSettings

FEWEST_STEPS_PER_ROUND, MOST_STEPS_PER_ROUND = 5, 50
# Early stopping looks at a sample of validation, so that checking costs little beside training.
STOPPING_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class Batching:
    """A batch counts units: single origins, or all stations' origins at one time."""

    training: TrainingSet
    settings: TrainingSettings

    def units(self, refit: bool) -> Int[np.ndarray, "unit *origin"]:
        """Positions in `training.origins`. A refit trains on the validation origins too."""
        training = self.training
        rows = np.arange(len(training.origins) if refit else training.train_count, dtype=np.int32)
        if self.settings.batch_of == "windows":
            return rows
        return stack_padded(np.split(rows, np.flatnonzero(np.diff(training.origins[rows] // training.stations)) + 1))

    @functools.cached_property
    def rounds(self) -> tuple[int, int]:
        """The steps in a round, and in all. A round is an epoch, where that is neither very short nor very long."""
        settings = self.settings
        epoch = math.ceil(len(self.units(refit=False)) / settings.batch)
        if settings.epochs:
            parts = math.ceil(epoch / (4 * MOST_STEPS_PER_ROUND))
            return math.ceil(epoch / parts), math.ceil(epoch / parts) * parts * settings.epochs
        per_round = min(max(epoch, FEWEST_STEPS_PER_ROUND), MOST_STEPS_PER_ROUND, settings.steps)
        return per_round, settings.steps // per_round * per_round

    def arguments(self, refit: bool) -> dict[str, Any]:
        """The data and its rows, as keywords of `engine.fit`."""
        training, units = self.training, self.units(refit)
        held_out = training.validation_rows[: 0 if refit else None]
        stopping = np.sort(np.random.default_rng(0).permutation(held_out)[:STOPPING_ROWS])
        split = np.int32(0 if refit else training.split)
        data: Examples | engine.Shards = training.examples._replace(split=split)
        if training.streamed:
            at_stopping = training.time[stopping] * training.stations + training.station[stopping]
            data, units = self._shards(units, at_stopping, split)
            stopping = units.size + np.arange(len(stopping))
        return {
            "data": data,
            "train_rows": units,
            "validation_rows": stopping if len(stopping) else None,
            "patience": self.settings.patience if len(stopping) else None,
            "batch": self.settings.batch,
            "steps_per_round": self.rounds[0],
        }

    def _shards(
        self, units: Int[np.ndarray, "unit *origin"], stopping: Int[np.ndarray, " origin"], split: np.int32
    ) -> tuple[engine.Shards, Int[np.ndarray, "unit *row"]]:
        """Shards as large as the resident sample, with the `stopping` origins last, and their training rows."""
        training, per_round = self.training, self.rounds[0] * self.settings.batch
        rounds = min(len(training.time) // (per_round * units[0].size), self.rounds[1] // self.rounds[0])
        count = max(1, rounds) * per_round

        @functools.lru_cache(1)
        def order(epoch: int) -> Int[np.ndarray, " unit"]:
            return np.random.default_rng([1, epoch]).permutation(len(units))

        def load(number: int) -> Examples:
            epochs, places = np.divmod(number * count + np.arange(count), len(units))
            chosen = np.concatenate([order(int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)])
            rows = units[chosen].ravel()
            examples = training.examples_at(np.concatenate([training.origins[rows], stopping]))
            examples.weight[np.flatnonzero(rows == PADDING)] = 0
            return examples._replace(split=split)

        rows = np.arange(count * units[0].size).reshape(count, *units.shape[1:])
        return engine.Shards(load, rows.size + len(stopping)), rows
