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
# Steps grow with the square root of the examples, within bounds. Without the prior there is more to learn.
STEPS_PER_ROOT, FEWEST_STEPS, MOST_STEPS, FROM_SCRATCH = 2.0, 300, 3_000, 2
# A shard holds about this many stations, since laying out a station's past costs more than its few examples.
SHARD_STATIONS = 512
# Early stopping looks at a sample of validation, so that checking costs little beside training.
STOPPING_ROWS = 2_048


@dataclass(frozen=True, eq=False)
class Batching:
    """A batch counts units: single origins, or all stations' origins at one time."""

    training: TrainingSet
    settings: TrainingSettings
    pretrained: bool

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
        usual = min(max(STEPS_PER_ROOT * self.training.size**0.5, FEWEST_STEPS), MOST_STEPS)
        steps = settings.steps or math.ceil(usual * settings.effort * (1 if self.pretrained else FROM_SCRATCH))
        per_round = min(max(epoch, FEWEST_STEPS_PER_ROUND), MOST_STEPS_PER_ROUND, steps)
        return per_round, steps // per_round * per_round

    def arguments(self, refit: bool) -> dict[str, Any]:
        """The data and its rows, as keywords of `engine.fit`."""
        training, units = self.training, self.units(refit)
        held_out = training.validation_rows[: 0 if refit else None]
        stopping = np.sort(np.random.default_rng(0).permutation(held_out)[:STOPPING_ROWS])
        split = np.int32(0 if refit else training.split)
        patience = self.settings.patience if len(stopping) else None
        data: Examples | engine.Shards = training.examples._replace(split=split)
        if training.streamed:
            at_stopping = training.time[stopping] * training.stations + training.station[stopping]
            data, units = self._shards(units, at_stopping, split)
            stopping = units.size + np.arange(len(stopping))
        return {
            "data": data,
            "train_rows": units,
            "validation_rows": stopping if len(stopping) else None,
            "patience": patience and math.ceil(patience * max(1, self.settings.effort)),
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
            random = np.random.default_rng([1, epoch])
            shuffled = random.permutation(len(units))
            if units.ndim > 1 or training.stations <= SHARD_STATIONS:
                return shuffled
            group_of = random.permutation(training.stations) // SHARD_STATIONS
            groups, passes = group_of.max() + 1, max(1, len(units) // ((group_of.max() + 1) * count))
            turn = np.arange(len(units)) % passes * groups + group_of[training.origins[shuffled] % training.stations]
            return shuffled[np.argsort(turn, kind="stable")]

        def load(number: int) -> Examples:
            epochs, places = np.divmod(number * count + np.arange(count), len(units))
            chosen = np.concatenate([order(int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)])
            rows = units[chosen].ravel()
            examples = training.examples_at(np.concatenate([training.origins[rows], stopping]))
            examples.weight[np.flatnonzero(rows == PADDING)] = 0
            return examples._replace(split=split)

        rows = np.arange(count * units[0].size).reshape(count, *units.shape[1:])
        return engine.Shards(load, rows.size + len(stopping)), rows
