"""The examples that a model learns from, split in time into training and validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from wqjax.errors import InputError
from wqjax.features import gappy
from wqjax.features.examples import examples_at
from wqjax.features.timeline import Timeline, reporting
from wqjax.features.windows import Examples

# All examples stay in memory if they fit in the first, and otherwise come in parts that fit in the second. These
# do not follow the machine's memory, so that a run gives the same result, and resumes, on any machine.
RESIDENT_BYTES, PART_BYTES = 2**30, 400 * 2**20
FEWEST_EXAMPLES, SAMPLED_EXAMPLES = 256, 20_000
FLOATS_PER_FORECAST = 10
MIN_STEPS_BEYOND_HORIZON = 10


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Every origin that has a target, in time order. Those that train see no target from step `split` on.

    Attributes:
        origins: Each as its `time * stations + station`.
        time, station: The origins of `examples`: all of them or, if they are `streamed`, a sample. That serves
            validation, calibration and the baselines, while networks train on all.
    """

    timeline: Timeline
    origins: Int[np.ndarray, " origin"]
    time: Int[np.ndarray, " example"]
    station: Int[np.ndarray, " example"]
    split: int

    @classmethod
    def of(cls, timeline: Timeline, validation: float) -> "TrainingSet":
        present = ~np.isnan(timeline.series[..., : timeline.tasks])
        steps, needed = int(present.any(axis=(1, 2)).sum()), timeline.horizon + MIN_STEPS_BEYOND_HORIZON
        if steps < needed:
            raise InputError(
                f"Too little history: {steps} time steps have data to train on, and a horizon of "
                f"{timeline.horizon} needs {needed}. Give more data, or a shorter --horizon."
            )
        latest = gappy.latest_step(present.any(axis=2))
        times = np.arange(len(present))
        has_target = latest[(times + timeline.horizon).clip(max=len(present) - 1)] > times[:, None]
        origins, stations = np.flatnonzero(reporting(present.any(axis=2)) & has_target), present.shape[1]
        if not len(origins) or origins[0] // stations == origins[-1] // stations:
            raise InputError("Too little history: the readings lie too far apart to learn from. Try a longer --step.")
        first_held_out = origins[min(int(len(origins) * (1 - validation)), len(origins) - 1)]
        split = max(first_held_out // stations, origins[0] // stations + 1) + 1 if validation else len(present) + 1
        resident = origins
        if len(origins) > examples_within(timeline, RESIDENT_BYTES):
            resident = np.sort(np.random.default_rng(0).permutation(origins)[: examples_within(timeline, PART_BYTES)])
        time, station = np.divmod(resident, stations)
        return cls(timeline, origins, time, station, int(split))

    @property
    def streamed(self) -> bool:
        return len(self.time) < len(self.origins)

    @property
    def size(self) -> int:
        """Origins times tasks."""
        return len(self.origins) * self.timeline.tasks

    @property
    def stations(self) -> int:
        return self.timeline.series.shape[1]

    @property
    def train_count(self) -> int:
        """How many of the first `origins` train."""
        return int(np.searchsorted(self.origins, (self.split - 1) * self.stations))

    @property
    def train_rows(self) -> Int[np.ndarray, " row"]:
        return np.flatnonzero(self.time + 1 < self.split)

    @property
    def validation_rows(self) -> Int[np.ndarray, " row"]:
        return np.flatnonzero(self.time + 1 >= self.split)

    @property
    def examples(self) -> Examples:
        return self._resident[0]

    def examples_at(self, origins: Int[np.ndarray, " example"]) -> Examples:
        """Those of any `origins`, weighted as `examples` are."""
        return self._weighted(examples_at(self.timeline, *np.divmod(origins, self.stations)), self._resident[1])

    @cached_property
    def _resident(self) -> tuple[Examples, Float[np.ndarray, " task"]]:
        examples = examples_at(self.timeline, self.time, self.station)
        usual = usual_errors(examples) if self.timeline.local else np.ones(examples.tasks)
        return self._weighted(examples, usual), usual

    def _weighted(self, examples: Examples, usual: Float[np.ndarray, " task"]) -> Examples:
        """Each task's loss is put relative to its usual size, so that none drowns the others."""
        return examples._replace(weight=(examples.weight / usual).astype(np.float32), split=np.int32(self.split))


def usual_errors(examples: Examples) -> Float[np.ndarray, " task"]:
    """The weighted error of persistence or, if that is less, of the first guide that follows a path."""
    rows = np.arange(len(examples.time))[:: len(examples.time) // SAMPLED_EXAMPLES + 1]
    changes = examples.changes(rows)
    guesses = [0, *examples.paths[rows, :, :1].transpose(2, 0, 1, 3)]
    misses = np.abs(np.stack([changes - guess for guess in guesses])).clip(max=20)
    weights = examples.weight[rows, :, None] * (changes == changes)
    usual = (weights * gappy.filled(misses)).sum(axis=(1, 3)).min(axis=0) / np.maximum(
        (weights > 0).sum(axis=(0, 2)), 1
    )
    return np.asarray(np.maximum(usual, 0.1), np.float32)


def examples_within(timeline: Timeline, memory: int) -> int:
    """How many examples, with their forecasts, fit in `memory` bytes."""
    return max(FEWEST_EXAMPLES, memory // example_bytes(timeline))


def example_bytes(timeline: Timeline) -> int:
    first = np.zeros(1, np.int32)
    own = examples_at(timeline, first, first).cut_out(first, window=0)
    forecasts = 4 * FLOATS_PER_FORECAST * timeline.tasks * timeline.horizon
    return sum(array.nbytes for array in own if array is not None) + forecasts
