"""Chances for series that pile on a few values: zeros, non-detects or coarse steps, which no smooth curve describes.

Such a series' chance leans on how often the same last reading led to a breach in its own past.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from wqjax.data import Panel
from wqjax.features import gappy
from wqjax.forecasting.warning.doubts import ALARM
from wqjax.forecasting.warning.readings import Range, Readings

PAST_STEPS, HALF_LIFE, FEWEST_READINGS = 200, 100, 12
# The past starts to count where two readings are equal with the first chance, and counts fully from the second.
PILED = (0.15, 0.25)
# The model's chance counts for this many analogues.
MODEL_EVIDENCE = 1
BLOCK_SERIES = 10_000


class Past(NamedTuple):
    """The readings behind a prediction: each example's `series` of them, or -1 for none, up to its `step`."""

    readings: Readings
    series: Int[np.ndarray, "example task"]
    step: Int[np.ndarray, " example"]

    @classmethod
    def of(cls, panel: Panel, time: np.ndarray, station: np.ndarray, tasks: int) -> "Past":
        readings = Readings(*(each.reshape(len(each), -1).T for each in Readings.of(panel)))
        return cls(readings, station[:, None] * len(panel.variables) + np.arange(tasks), time)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"readings": self.readings._asdict()}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Past":
        return cls(Readings(**stored["readings"]), stored["series"], stored["step"])

    def window(self, example: Int[np.ndarray, " row"], task: int | Int[np.ndarray, " row"]) -> Readings:
        """As (row, step), oldest first."""
        steps = self.step[example, None] - np.arange(PAST_STEPS)[::-1]
        cells = self.series[example, task][:, None], steps.clip(0)
        return Readings(*(each[cells] for each in self.readings)).without(steps < 0)

    def needed(self) -> "Past":
        """Only what analogues can come from, which is all that a saved model keeps."""
        example, task = np.nonzero(self.series >= 0)
        window = self.window(example, task)
        piled = _chance_of_a_tie(_piles(window)) > PILED[0]
        series = np.full_like(self.series, -1)
        series[example[piled], task[piled]] = np.arange(piled.sum())
        return Past(Readings(*(each[piled] for each in window)), series, np.full_like(self.step, PAST_STEPS - 1))

    def corrected(
        self,
        chances: Float[np.ndarray, "example lead+1"],
        task: int,
        allowed: Range,
        counted: Bool[np.ndarray, "example lead"],
    ) -> Float[np.ndarray, "example lead+1"]:
        """The model's chances at each lead and, last, at any that is `counted`, moved towards the analogues'."""
        chances, examples = chances.copy(), np.flatnonzero(self.series[:, task] >= 0)
        for first in range(0, len(examples), BLOCK_SERIES):
            rows = examples[first : first + BLOCK_SERIES]
            window = self.window(rows, task)
            weight = np.interp(_chance_of_a_tie(_piles(window)), PILED, (0, 1))
            piled = weight > 0
            rows, window = rows[piled], Readings(*(each[piled] for each in window))
            shifts = _shifts(chances[rows], _piles(window), allowed.taken(rows).breaches(window), counted[rows])
            chances[rows] += weight[piled, None] * shifts
        return chances


def _shifts(chances: np.ndarray, piles: np.ndarray, breaches: np.ndarray, counted: np.ndarray) -> np.ndarray:
    horizon, broke = counted.shape[1], breaches == 1
    last = np.where(np.isnan(piles), 0, np.arange(PAST_STEPS)).max(axis=1, keepdims=True)

    def like_last(states: np.ndarray) -> np.ndarray:
        return np.asarray(states == np.take_along_axis(states, last, axis=1))

    in_breach = np.take_along_axis(broke, last, axis=1)
    # Where only one pile meets the limit, as with zeros, all breaches are alike: lone ones, or those of a run.
    one_pile = _chance_of_a_tie(np.where(broke, np.nan, piles))[:, None] == 1
    alike = np.where(in_breach & one_pile, broke & like_last(np.roll(broke, 1, axis=1)), like_last(piles))
    weights = alike * 0.5 ** (np.arange(PAST_STEPS, dtype=np.float32)[::-1] / HALF_LIFE)

    def following(marks: np.ndarray) -> Float[np.ndarray, "row step lead"]:
        return sliding_window_view(np.pad(marks[:, 1:], [(0, 0), (0, horizon)]).astype(np.float32), horizon, axis=1)

    ahead = following(broke), following(~np.isnan(breaches))
    whole = weights * (np.arange(PAST_STEPS) + horizon < PAST_STEPS)
    hits, trials = (
        np.column_stack(
            [np.einsum("rs,rsl->rl", weights, each), (whole * (np.einsum("rl,rsl->rs", counted, each) > 0)).sum(axis=1)]
        )
        for each in ahead
    )
    # A model that expects an onset knows more than the last reading does, such as the season or the rain.
    by_lead = np.interp(chances[:, :-1], (ALARM, 0.75), (0, 1)) * ~in_breach
    foreseen = np.column_stack([by_lead, (by_lead * counted).max(axis=1)])
    return np.asarray((1 - foreseen) * (hits - trials * chances) / (trials + MODEL_EVIDENCE))


def _piles(readings: Readings) -> Float[np.ndarray, "row step"]:
    """The values, with all `<` bounds as one, and all `>` bounds as another."""
    bounds = np.where(readings.censored < 0, np.float32(-np.inf), np.float32(np.inf))
    return np.where((readings.censored == 0) | np.isnan(readings.values), readings.values, bounds)


def _chance_of_a_tie(values: Float[np.ndarray, "row step"]) -> Float[np.ndarray, " row"]:
    """The share of pairs of readings that are equal; 0 where there are too few to tell."""
    ordered, count = np.sort(values, axis=1), gappy.count(values)
    position = np.arange(1, PAST_STEPS, dtype=np.int16)
    first_equal = np.maximum.accumulate(position * (ordered[:, 1:] != ordered[:, :-1]), axis=1)
    pairs = np.where(count >= FEWEST_READINGS, count * (count - 1) / 2, np.inf)
    return np.asarray((position - first_equal).sum(axis=1) / pairs)
