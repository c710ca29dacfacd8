"""The examples that a model learns from, split in time into training and validation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

from wqjax.errors import InputError
from wqjax.features import gappy
from wqjax.features.examples import Timeline, reporting
from wqjax.features.windows import Examples

# A larger history is sampled: training never gets through more than this.
MOST_EXAMPLES = 200_000
MOST_BYTES = 200 * 2**20
MIN_STEPS_BEYOND_HORIZON = 10


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Examples in time order. The first `train_count` train, and see no target from step `split` on."""

    timeline: Timeline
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
        origins = np.arange(len(present))
        has_target = latest[(origins + timeline.horizon).clip(max=len(present) - 1)] > origins[:, None]
        cells = np.flatnonzero(reporting(present.any(axis=2)) & has_target)
        if (most := min(MOST_EXAMPLES, examples_within(timeline, MOST_BYTES))) < len(cells):
            cells = np.sort(np.random.default_rng(0).choice(cells, most, replace=False))
        time, station = np.divmod(cells, present.shape[1])
        if len(np.unique(time)) < 2:
            raise InputError("Too little history: the readings lie too far apart to learn from. Try a longer --step.")
        last_origin = max(time[min(int(len(time) * (1 - validation)), len(time) - 1)], time[0] + 1)
        return cls(timeline, time, station, int(last_origin) + 1 if validation else len(present) + 1)

    @property
    def train_rows(self) -> Int[np.ndarray, " row"]:
        return np.flatnonzero(self.time + 1 < self.split)

    @property
    def validation_rows(self) -> Int[np.ndarray, " row"]:
        return np.flatnonzero(self.time + 1 >= self.split)

    @cached_property
    def examples(self) -> Examples:
        examples = self.timeline.examples(self.time, self.station)._replace(split=np.int32(self.split))
        if not self.timeline.local:
            return examples
        # Each task's loss is put relative to persistence's, so that none drowns the others.
        misses = np.abs(self.changes(examples, np.arange(len(self.time)))).clip(max=20)
        weights = examples.weight[..., None] * (misses == misses)
        usual = (weights * gappy.filled(misses)).sum(axis=(0, 2)) / np.maximum((weights > 0).sum(axis=(0, 2)), 1)
        return examples._replace(weight=(examples.weight / np.maximum(usual, 0.1)).astype(np.float32))

    def changes(self, examples: Examples, rows: Int[np.ndarray, " row"]) -> Float[np.ndarray, "row task lead"]:
        """What models should forecast for some rows; NaN at gaps and for series that are not reporting."""
        tasks = self.timeline.tasks
        values = ahead(examples.reported[..., :tasks], self.time[rows], self.station[rows], examples.horizon, np.nan)
        changes = (values - examples.anchor[rows, :tasks, None]) / examples.scale[rows, :tasks, None]
        return np.where(examples.weight[rows, :, None] > 0, changes, np.nan)

    def censoring(self, rows: Int[np.ndarray, " row"]) -> Int[np.ndarray, "row task lead"]:
        return ahead(self.timeline.censored, self.time[rows], self.station[rows], self.timeline.horizon, 0)


def ahead(array: np.ndarray, time: np.ndarray, station: np.ndarray, horizon: int, beyond: float) -> np.ndarray:
    """A (time, station, task) array at each example's leads, as (example, task, lead)."""
    steps = time[:, None] + np.arange(1, horizon + 1)
    values = array[steps.clip(max=len(array) - 1), station[:, None]]
    return np.where(steps[..., None] < len(array), values, beyond).swapaxes(1, 2)


def examples_within(timeline: Timeline, memory: int) -> int:
    """How many examples, with their forecasts, fit in `memory` bytes."""
    floats = timeline.tasks * (90 * timeline.local + 10 * timeline.horizon) + 3 * timeline.known * timeline.horizon
    return max(256, memory // (4 * floats))
