"""Chances for series that pile on a few values: zeros, non-detects or coarse steps, which no smooth curve describes.

Such a series' chance leans on how often the same last reading led to a breach in its own past.
"""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from wqjax.data import Panel
from wqjax.features import gappy
from wqjax.forecasting.warning.readings import Range, Readings

PAST_STEPS, HALF_LIFE, FEWEST_READINGS = 200, 100, 12
# The past starts to count where two readings are equal with the first chance, and counts fully from the second.
PILED = (0.15, 0.25)
# The model's chance counts for this many analogues.
MODEL_EVIDENCE = 1.5
# A value that fewer than this share of the readings have is no pile.
RARE = 0.05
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
        median: Float[np.ndarray, "example lead"],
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
            own = allowed.taken(rows)
            hits, trials = _outcomes(window, own, counted[rows])
            weight = weight[piled, None] * (1 - _foreseen(median[rows], window, own, counted[rows]))
            chances[rows] += weight * (hits - trials * chances[rows]) / (trials + MODEL_EVIDENCE)
        return chances


def _outcomes(
    window: Readings, allowed: Range, counted: Bool[np.ndarray, "row lead"]
) -> Float[np.ndarray, "2 row lead+1"]:
    """How many analogues were followed by a breach, and how many by a reading. Older ones count less."""
    horizon, breaches, age = counted.shape[1], allowed.breaches(window), np.arange(PAST_STEPS, dtype=np.float32)[::-1]
    weights = _like_last(window, allowed, breaches == 1) * 0.5 ** (age / HALF_LIFE)
    counts = []
    for marks in (breaches == 1, ~np.isnan(breaches)):
        ahead = sliding_window_view(np.pad(marks[:, 1:], [(0, 0), (0, horizon)]).astype(np.float32), horizon, axis=1)
        at_any_lead = (np.einsum("rl,rsl->rs", counted, ahead) > 0) & (age >= horizon)
        counts.append(np.column_stack([np.einsum("rs,rsl->rl", weights, ahead), (weights * at_any_lead).sum(axis=1)]))
    return np.stack(counts)


def _like_last(window: Readings, allowed: Range, broke: Bool[np.ndarray, "row step"]) -> Bool[np.ndarray, "row step"]:
    """Readings equal to the last. If that is rare: those that are near it, for its distance from the limit."""
    values = window.values
    last = np.where(np.isnan(values), 0, np.arange(PAST_STEPS)).max(axis=1, keepdims=True)

    def at_last(states: np.ndarray) -> np.ndarray:
        return np.take_along_axis(states, last, axis=1)

    equal = (piles := _piles(window)) == at_last(piles)
    # A lone breach says little about one that has lasted.
    broke_before = np.roll(broke, 1, axis=1)
    near = np.abs(values - at_last(values)) <= np.abs(allowed.excess(at_last(values))) * 0.75
    near &= (broke == at_last(broke)) & (broke_before == at_last(broke_before))
    return np.where((equal.sum(axis=1) < RARE * gappy.count(values))[:, None], near, equal)


def _foreseen(
    median: Float[np.ndarray, "row lead"], window: Readings, allowed: Range, counted: Bool[np.ndarray, "row lead"]
) -> Float[np.ndarray, "row lead+1"]:
    """From 0 to 1: whether the model forecasts an onset as large as the usual breach.

    If so, it knows more than the last reading does, such as the season or the rain.
    """
    excess = allowed.excess(window.values)
    usual = gappy.median(np.where(excess > 0, excess, np.nan))[:, None]
    sound = allowed.excess(Readings(*(each[:, ::-1] for each in window)).latest().values) <= 0
    size = np.where(np.isnan(usual), allowed.excess(median) > 0, allowed.excess(median) / usual)
    by_lead = np.interp(gappy.filled(size), (0.5, 1), (0, 1)) * sound
    return np.column_stack([by_lead, (by_lead * counted).max(axis=1)])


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
