"""Observations on a regular time grid, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Float32, Int, Int8, UInt8

from wqjax.data import quality
from wqjax.data.grid import Grid
from wqjax.data.units import convert
from wqjax.data.variables import Variable, describe_variables, match_variables
from wqjax.errors import InputError
from wqjax.text import time_text

MAX_CELLS = 500_000_000
# A few times beyond a silence this long, or beyond a year's silence and in the future, are mistyped.
MAX_SILENCE = pd.Timedelta(days=50 * 365)
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True, eq=False)
class Panel:
    """Checked readings by step, station and variable.

    Attributes:
        values: The mean of the step's readings; NaN at gaps and where all were dropped.
        censored: -1 where the value is a `<` bound, 1 for `>`, else 0.
        flags: What the `quality` checks found in the step's last reading, and whether any was extreme.
        ranges: The step's lowest and highest reading; None where no step has more than one.
        suspects: A row for each flagged reading.
    """

    grid: Grid
    times: pd.DatetimeIndex
    stations: tuple[str, ...]
    variables: tuple[Variable, ...]
    values: Float32[np.ndarray, "time station variable"]
    censored: Int8[np.ndarray, "time station variable"]
    flags: UInt8[np.ndarray, "time station variable"]
    ranges: Float32[np.ndarray, "time station variable 2"] | None
    suspects: pd.DataFrame

    @property
    def mask(self) -> Bool[np.ndarray, "time station variable"]:
        return ~np.isnan(self.values)

    def without(self, cells: Bool[np.ndarray, "time station variable"]) -> "Panel":
        return replace(self, values=np.where(cells, np.nan, self.values)) if cells.any() else self

    def without_extremes(self) -> "Panel":
        """What may be learned from: one extreme episode, real or not, would outweigh all the other readings."""
        return self.without(self.flags & quality.EXTREME > 0)

    def until(self, step: int) -> "Panel":
        """The panel as it stood at `step`: without later steps, and the stations that only they have."""
        past = self._taken(np.s_[: step + 1], times=self.times[: step + 1])
        return past.of_stations((past.mask | (past.flags > 0)).any(axis=(0, 2)))

    def of_stations(self, kept: Bool[np.ndarray, " station"]) -> "Panel":
        stations = tuple(self.stations[each] for each in np.flatnonzero(kept))
        return self if kept.all() else self._taken(np.s_[:, kept], stations=stations)

    def of_variables(self, variables: tuple[Variable, ...]) -> "Panel":
        columns = [self.variables.index(each) for each in variables]
        return self if variables == self.variables else self._taken(np.s_[:, :, columns], variables=variables)

    def _taken(self, index: Any, **labels: Any) -> "Panel":
        arrays = {name: array[index] for name, array in vars(self).items() if isinstance(array, np.ndarray)}
        return replace(self, **arrays, **labels)  # type: ignore[arg-type]


def build_panel(
    table: pd.DataFrame, grid: Grid, variables: Sequence[Variable] | None = None, *, check: bool = True
) -> Panel:
    """Check a tidy table's readings, and put them on the grid. A step holds those since the step before it.

    With `variables`, the panel has exactly those, in their order and units, and NaN where the table has none.
    """
    if table.empty:
        raise InputError("There are no observations to put on the time grid.")
    own = describe_variables(table)
    variables = own if variables is None else tuple(variables)
    stations = tuple(sorted(table["station"].unique()))
    first, last = grid.index_of([table["time"].min(), table["time"].max()])
    shape = (int(last - first) + 1, len(stations), len(variables))
    _check_span(table, grid, shape)

    values, ranges = np.full(shape, np.nan, np.float32), None
    censored, flags = np.zeros(shape, np.int8), np.zeros(shape, np.uint8)
    station_codes = _codes(table["station"], stations)
    variable_codes = _codes(table["variable"], [variable.name for variable in own])
    signs = np.array([-1, 1, 0], np.int8)[_codes(table["censored"], ["<", ">"])]
    times, readings = table["time"].to_numpy(), table["value"].to_numpy()
    row_flags = np.zeros(len(table), np.uint8)
    for position, source in match_variables(own, variables).items():
        rows, given, wanted = np.flatnonzero(variable_codes == source), own[source], variables[position]
        value, sign, station = readings[rows], signs[rows], station_codes[rows]
        if check:
            value, row_flags[rows] = quality.checked(value, sign, station, given)
        if given.unit != wanted.unit:
            value = convert(value, given.unit, wanted.unit, wanted.indicator)
        value, flag = value.clip(-_LARGEST, _LARGEST), row_flags[rows]
        cells = ((grid.index_of(times[rows]) - first) * len(stations) + station) * len(variables) + position
        ends = value[:, None]
        if (np.diff(cells) == 0).any():
            cells, value, sign, flag, ends = _by_step(cells, value, sign, flag)
            ranges = np.stack([values, values], axis=-1) if ranges is None else ranges
        for array, column in ((values, value), (censored, sign), (flags, flag)):
            array.reshape(-1)[cells] = column
        if ranges is not None:
            ranges.reshape(-1, 2)[cells] = ends
    steps = grid.times_at(np.arange(first, last + 1))
    return Panel(grid, steps, stations, variables, values, censored, flags, ranges, _suspects(table, row_flags))


def _suspects(table: pd.DataFrame, flags: UInt8[np.ndarray, " row"]) -> pd.DataFrame:
    rows = np.flatnonzero(flags)
    found = table.iloc[rows][["station", "time", "variable", "value"]].astype({"station": "str", "variable": "str"})
    found = found.assign(reason=quality.reasons(flags[rows]), treatment=quality.treatments(flags[rows]))
    return found.reset_index(drop=True)


def _by_step(
    cells: Int[np.ndarray, " reading"],
    values: Float[np.ndarray, " reading"],
    signs: Int8[np.ndarray, " reading"],
    flags: UInt8[np.ndarray, " reading"],
) -> tuple[np.ndarray, ...]:
    """The distinct cells, with the mean, sign, flags and range of their readings, which lie side by side."""
    starts = np.flatnonzero(np.diff(cells, prepend=-1))
    cell = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(cells)))

    def any_in_cell(holds: Bool[np.ndarray, " reading"]) -> Bool[np.ndarray, " cell"]:
        return np.logical_or.reduceat(holds, starts)

    def mean(terms: np.ndarray, counted: Bool[np.ndarray, " reading"]) -> Float[np.ndarray, " cell"]:
        counts = np.bincount(cell, counted)
        return np.bincount(cell, np.where(counted, terms, 0)) / np.where(counts > 0, counts, np.nan)

    usable, lone_extreme = ~np.isnan(values), quality.unconfirmed_extremes(flags)
    counted = usable & ~(lone_extreme & any_in_cell(usable & ~lone_extreme)[cell])
    # A bound gives way to the measured values that it agrees with: `<10` and 1.0 are 1.0.
    measured = mean(values, counted & (signs == 0))[cell]
    values = np.where((measured - values) * signs > 0, measured, values)
    ends = np.stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)], axis=-1)
    last = np.maximum.reduceat(np.arange(len(cells)) * (usable | ~any_in_cell(usable)[cell]), starts)
    cell_flags = flags[last] | np.bitwise_or.reduceat(flags * counted, starts) & quality.EXTREME
    return cells[starts], mean(values, counted), np.trunc(np.nan_to_num(mean(signs, counted))), cell_flags, ends


def _codes(column: pd.Series, names: Sequence[str]) -> np.ndarray:
    """Each cell's position in `names`, or -1."""
    return pd.Categorical(column).set_categories(list(names)).codes


def _check_span(table: pd.DataFrame, grid: Grid, shape: tuple[int, int, int]) -> None:
    """Refuse a grid that is too large, or that a stray date would fill with gaps."""
    too_large = shape[0] * shape[1] * shape[2] > MAX_CELLS
    now = pd.Timestamp.now()
    if not too_large and (shape[0] - 1) * grid.seconds < MAX_SILENCE.total_seconds() and table["time"].max() < now:
        return
    times = pd.DatetimeIndex(table["time"].unique()).sort_values()
    before = int(np.argmax(times[1:] - times[:-1])) if len(times) > 1 else 0
    stray = times[before] if before < len(times) / 2 - 1 or len(times) == 1 else times[before + 1]
    longest = MAX_SILENCE if stray < now else max(pd.Timedelta(days=366), pd.Timedelta(seconds=3 * grid.seconds))
    few_beyond = min(before + 1, len(times) - before - 1) <= max(3, len(times) // 100)
    if len(times) > 1 and few_beyond and times[before + 1] - times[before] > longest:
        station = table.loc[table["time"] == stray, "station"].iloc[0]
        raise InputError(
            f"Station {station} has a reading at {time_text(stray)}, years away from the rest of the data. "
            "Correct the year or remove the row."
        )
    if too_large:
        raise InputError(
            f"{shape[0]:,} steps of {grid.step} ({time_text(times[0])} to {time_text(times[-1])}) × "
            f"{shape[1]:,} stations × {shape[2]:,} variables pass the limit of {MAX_CELLS:,} cells. "
            "Check those dates, give a longer --step, or split the stations between runs."
        )
