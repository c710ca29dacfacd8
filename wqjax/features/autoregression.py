"""A linear forecast of each series from its long lags, its cycles and its leaders, refitted as time goes on.

Every forecast comes from a fit to earlier rows alone. A network that weighs it in training therefore sees errors as
large as it will see later, and a saved model fits it afresh to whatever history it is given.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from wqjax.features import gappy
from wqjax.features.threads import worker_threads

# The penalty on a lag grows with its age. Those on waves and on leaders' changes are fixed.
LAG_PENALTY, LAG_PENALTY_POWER, WAVE_PENALTY, LEADER_PENALTY = 6.0, 1.4, 15.0, 30.0
# In rows: how long the fit and its record of errors remember, and how much a station borrows from the others.
FIT_MEMORY, ERROR_MEMORY, BORROWED_ROWS = 3_000, 200, 1_000
# A fit serves until the data has grown by a sixteenth, within these numbers of steps.
GROWTH, SHORTEST_BLOCK, LONGEST_BLOCK = 16, 8, 512
LARGEST_INPUT, RECENT_ERRORS = 15.0, 32
STATIONS_TOGETHER = 64


class Regression(NamedTuple):
    """What one variable is regressed on.

    Attributes:
        lags: A regressor is the mean of its own values from one of these lags up to the next.
        periods: In steps, of the sine waves among the regressors.
        leaders: For each station, the station and the series of each leader; -1 where it has fewer.
        leader_lags: A regressor is a leader's change from one of these lags to the one before.
    """

    lags: Int[np.ndarray, " lag"]
    periods: Float[np.ndarray, " period"]
    leaders: Int[np.ndarray, "station leader 2"]
    leader_lags: Int[np.ndarray, " leader_lag"]

    @property
    def penalties(self) -> Float[np.ndarray, " regressor"]:
        lags = LAG_PENALTY * self.lags[:-1] ** LAG_PENALTY_POWER / np.sqrt(np.diff(self.lags))
        moves = self.leaders.shape[1] * (len(self.leader_lags) - 1)
        return np.r_[lags, [WAVE_PENALTY] * (2 * len(self.periods)), [LEADER_PENALTY] * moves].astype(np.float32)

    def block_edges(self, steps: int) -> Int[np.ndarray, " edge"]:
        """They follow from the first step alone, so later data changes no earlier forecast."""
        edges, shortest = [0], max(SHORTEST_BLOCK, len(self.lags) // 3)
        while edges[-1] < steps:
            edges.append(edges[-1] + min(max(shortest, edges[-1] // GROWTH), LONGEST_BLOCK))
        return np.array(edges)


class Forecasts(NamedTuple):
    """In units of the variable's usual change. `changes` are from the last value.

    Attributes:
        usual_error, persistence_error: Mean absolute errors at each lead, scaled to how restless the series is now.
        recent_errors: The signed errors of the latest one-step forecasts, newest first; 0 at gaps.
    """

    changes: Float[np.ndarray, "example lead"]
    usual_error: Float[np.ndarray, "example lead"]
    persistence_error: Float[np.ndarray, "example lead"]
    recent_errors: Float[np.ndarray, "example step"]


class Autoregression:
    """The fits of one task, for each block of steps and station."""

    def __init__(
        self,
        series: Float[np.ndarray, "time station series"],
        usual_change: Float[np.ndarray, " series"],
        task: int,
        regression: Regression,
        horizon: int,
    ) -> None:
        self.regression, self.horizon, self.edges = regression, horizon, regression.block_edges(len(series))
        self.design = partial(_Design, series, usual_change, task, regression, horizon, int(self.edges[-1]))
        blocks, stations = len(self.edges) - 1, series.shape[1]
        self.coefficients = np.zeros((blocks, stations, len(regression.penalties), horizon), np.float32)
        self.errors = np.ones((2, blocks, stations, horizon), np.float32)
        self.one_step_errors = np.zeros((stations, RECENT_ERRORS + self.edges[-1] + 1), np.float32)

    def fit(self, stations: Int[np.ndarray, " station"]) -> None:
        """Stations that are fitted together borrow from each other."""
        design, horizon, penalties = self.design(stations), self.horizon, np.diag(self.regression.penalties)
        sums = _Sums(len(stations), len(penalties), horizon)
        for block, (start, end) in enumerate(pairwise(self.edges)):
            # With the origins from a horizon before the block, whose last targets arrive within it.
            origins = slice(max(start - horizon, 0), end)
            inputs, changes = design.inputs(slice(None), origins), design.changes(origins)
            fitted, own = inputs @ self.coefficients[block, stations], slice(start - origins.start, None)
            errors = gappy.filled(changes[:, own, 0] - fitted[:, own, 0]) * design.unit[:, start:end]
            self.one_step_errors[stations, RECENT_ERRORS + start + 1 : RECENT_ERRORS + end + 1] = errors
            if horizon < end < self.edges[-1]:
                sums.add(inputs[:, :-horizon], changes[:, :-horizon], fitted[:, :-horizon])
                self.coefficients[block + 1, stations] = sums.solve(penalties, len(self.regression.lags) - 1)
                self.errors[:, block + 1, stations] = sums.mean_errors

    def of_stations(self, stations: Int[np.ndarray, " station"]) -> Callable[[np.ndarray, np.ndarray], Forecasts]:
        """Gives the forecasts from pairs of an origin and a position among `stations`."""
        design, recent_errors = self.design(stations), sliding_window_view(self.one_step_errors, RECENT_ERRORS, axis=1)

        def forecast(time: Int[np.ndarray, " example"], within: Int[np.ndarray, " example"]) -> Forecasts:
            block, station = np.searchsorted(self.edges, time, side="right") - 1, stations[within]
            changes = (design.inputs(within, time)[:, None] @ self.coefficients[block, station])[:, 0]
            unit = design.unit[within, time, None]
            usual_error, persistence_error = self.errors[:, block, station] * unit
            return Forecasts(changes * unit, usual_error, persistence_error, recent_errors[station, time + 1, ::-1])

        return forecast


def fit_autoregressions(
    series: Float[np.ndarray, "time station series"],
    usual_change: Float[np.ndarray, " series"],
    regressions: Sequence[Regression],
    horizon: int,
) -> list[Autoregression]:
    """One for each of the first series. Stations are grouped in order of opening, which no later one alters."""
    fits = [Autoregression(series, usual_change, *numbered, horizon) for numbered in enumerate(regressions)]
    with worker_threads() as threads:
        jobs = []
        for task, fit in enumerate(fits):
            present = ~np.isnan(series[..., task])
            by_opening = np.argsort(present.argmax(axis=0), kind="stable")
            measured = by_opening[present.any(axis=0)[by_opening]]
            groups = range(0, len(measured), STATIONS_TOGETHER)
            jobs += [threads.submit(fit.fit, measured[first : first + STATIONS_TOGETHER]) for first in groups]
        for job in jobs:
            job.result()
    return fits


class _Design:
    """A regression's inputs and targets at any origins, in the series' local unit: the size of its recent changes."""

    def __init__(
        self,
        network: Float[np.ndarray, "time station series"],
        usual_change: Float[np.ndarray, " series"],
        task: int,
        regression: Regression,
        horizon: int,
        steps: int,
        stations: Int[np.ndarray, " station"],
    ) -> None:
        edges, (leading_station, leading_series) = regression.lags, np.moveaxis(regression.leaders[stations], -1, 0)
        series = _padded(network[:, stations, task].T / usual_change[task], 0, steps)
        leaders = network[:, leading_station, leading_series] / usual_change[leading_series]
        leaders = _padded(np.moveaxis(np.where(leading_station < 0, np.nan, leaders), 0, -1), 0, steps)
        self.last, self.unit = _held(series), _local_unit(series)
        self.origin = np.where(series == series, self.last, np.nan)
        self.ahead = sliding_window_view(_padded(series, 0, steps + horizon)[:, 1:], horizon, axis=1)

        self.single = int((np.diff(edges) == 1).sum())
        earlier = np.pad(self.last, ((0, 0), (edges[-1], 0)), mode="edge")
        self.lags = sliding_window_view(earlier[:, edges[-1] - self.single : -1], self.single, axis=1)[..., ::-1]
        self.totals = sliding_window_view(np.cumsum(earlier, axis=1, dtype=np.float64), edges[-1], axis=1)
        self.bin_edges, self.bin_widths = edges[-1] - edges[self.single :], np.diff(edges[self.single :])

        # Waves and leaders are sized by the long-run unit, since they do not grow with every storm.
        typical = _running_mean(self.unit)
        angles = 2 * np.pi * np.arange(steps)[:, None] / regression.periods
        self.waves = np.concatenate([np.sin(angles), np.cos(angles)], axis=1, dtype=np.float32)
        self.wave_size = np.sqrt(self.unit * typical)
        lags = regression.leader_lags
        before = np.pad(_held(leaders), ((0, 0), (0, 0), (lags[-1], 0)), mode="edge")
        self.leaders = sliding_window_view(before, lags[-1] + 1, axis=2).swapaxes(1, 2)
        self.leader_size = (typical[:, None] / _running_mean(_local_unit(leaders))).swapaxes(1, 2)
        self.leader_lags, self.leader_widths = lags[-1] - lags, np.sqrt(np.diff(lags), dtype=np.float32)

    def inputs(self, station: slice | np.ndarray, time: slice | np.ndarray) -> Float[np.ndarray, "*origin regressor"]:
        """Every station at a slice of steps, or pairs of a station and a step."""
        last = self.last[station, time, None]
        if isinstance(time, slice):
            totals, leaders = self.totals[:, time][..., self.bin_edges], self.leaders[:, time]
        else:
            totals, leaders = self.totals[np.c_[station], time[:, None], self.bin_edges], self.leaders[station, time]
        levels = leaders[..., self.leader_lags]
        moves = (levels[..., :-1] - levels[..., 1:]) * self.leader_size[station, time][..., None] / self.leader_widths
        parts = [
            self.lags[station, time] - last,
            (totals[..., :-1] - totals[..., 1:]) / self.bin_widths - last,
            self.waves[time] * self.wave_size[station, time, None],
            moves.reshape(*last.shape[:-1], moves.shape[-2] * moves.shape[-1]),
        ]
        inputs = np.concatenate(parts, axis=-1, dtype=np.float32)
        inputs /= self.unit[station, time, None]
        return inputs.clip(-LARGEST_INPUT, LARGEST_INPUT, out=inputs)

    def changes(self, time: slice) -> Float[np.ndarray, "station origin lead"]:
        """NaN at gaps, and from an origin that is a gap itself."""
        return (self.ahead[:, time] - self.origin[:, time, None]) / self.unit[:, time, None]


class _Sums:
    """Each station's normal equations. Rows are weighted down by their error, which makes the fit near a median's."""

    def __init__(self, stations: int, regressors: int, horizon: int) -> None:
        self.gram = np.zeros((stations, regressors, regressors), np.float32)
        self.moments = np.zeros((stations, regressors, horizon), np.float32)
        self.rows = np.zeros(stations, np.float32)
        self.typical_error = np.ones((stations, 1), np.float32)
        self.error_sums, self.error_counts = np.zeros((2, 2, stations, horizon), np.float32)

    def add(
        self,
        inputs: Float[np.ndarray, "station origin regressor"],
        changes: Float[np.ndarray, "station origin lead"],
        fitted: Float[np.ndarray, "station origin lead"],
    ) -> None:
        seen = (changes == changes).astype(np.float32)
        residuals = gappy.filled(changes - fitted)
        sizes, leads = np.abs(residuals), seen.sum(axis=2)
        error, rows = sizes.sum(axis=2) / leads.clip(1), (leads > 0).sum(axis=1, dtype=np.float32)
        capped = np.minimum(error, 5 * self.typical_error).sum(axis=1, keepdims=True)
        self.typical_error = typical = ((capped + 20 * self.typical_error) / (rows[:, None] + 20)).clip(0.05)
        leverage = np.sqrt(np.einsum("sor,sor->so", inputs, inputs) / inputs.shape[2]) / 6
        weights = leads / changes.shape[2] / (np.maximum(error, 0.7 * typical) * typical * leverage.clip(1))

        weighted, kept = (inputs * weights[..., None]).swapaxes(1, 2), np.exp(-rows / FIT_MEMORY)
        self.gram = kept[:, None, None] * self.gram + weighted @ inputs
        # A missing target stands at its own forecast, which lets all leads share one matrix.
        self.moments = kept[:, None, None] * self.moments + weighted @ (fitted + residuals)
        self.rows = kept * self.rows + rows

        kept = np.exp(-rows / ERROR_MEMORY)[:, None]
        errors = np.stack([sizes, np.abs(gappy.filled(changes))]).clip(max=LARGEST_INPUT)
        self.error_sums = kept * self.error_sums + errors.sum(axis=2)
        self.error_counts = kept * self.error_counts + seen.sum(axis=1)

    @property
    def mean_errors(self) -> Float[np.ndarray, "2 station lead"]:
        return (self.error_sums + 1) / (self.error_counts + 1)

    def solve(
        self, penalties: Float[np.ndarray, "regressor regressor"], lags: int
    ) -> Float[np.ndarray, "station regressor lead"]:
        """Stations borrow from each other for their own `lags`, which come first. Phases and leaders differ."""
        share = np.float32(BORROWED_ROWS / max(self.rows.sum(dtype=np.float64), BORROWED_ROWS))
        gram, moments = self.gram + penalties, self.moments.copy()
        gram[:, :lags, :lags] += share * self.gram[:, :lags, :lags].sum(axis=0)
        moments[:, :lags] += share * self.moments[:, :lags].sum(axis=0)
        return np.linalg.solve(gram, moments)


def _padded(series: Float[np.ndarray, "*series time"], before: int, steps: int) -> Float[np.ndarray, "*series steps"]:
    padding = [(0, 0)] * (series.ndim - 1) + [(before, steps - series.shape[-1])]
    return np.pad(series, padding, constant_values=np.nan)


def _held(series: Float[np.ndarray, "*series time"]) -> Float[np.ndarray, "*series time"]:
    """The last value at each step. Before the first reading it is that reading, which reads as no change."""
    first = np.take_along_axis(series, (series == series).argmax(axis=-1, keepdims=True), axis=-1)
    return np.ascontiguousarray(gappy.filled(gappy.held(series.T).T, gappy.filled(first)))


def _local_unit(series: Float[np.ndarray, "*series time"]) -> Float[np.ndarray, "*series time"]:
    """The mean size of changes over the last hundred steps and the last sixteen. One spike counts for little."""
    sizes = np.abs(series - _padded(gappy.held(series.T).T[..., :-1], 1, series.shape[-1] - 1))
    seen, sizes = sizes == sizes, gappy.filled(sizes)
    slow = (gappy.decayed(sizes.clip(max=20), 0.99) + 1) / (gappy.decayed(seen, 0.99) + 1)
    fast = (gappy.decayed(np.minimum(sizes, 6 * slow + 0.1), 0.94) + slow) / (gappy.decayed(seen, 0.94) + 1)
    return (slow + fast) / 2 + 0.03


def _running_mean(values: Float[np.ndarray, "*series time"]) -> Float[np.ndarray, "*series time"]:
    return np.cumsum(values, axis=-1) / np.arange(1, values.shape[-1] + 1, dtype=np.float32)
