"""Observations on a regular time grid, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Float32, Int8

from wqjax.data.grid import Grid
from wqjax.data.units import SENTINELS, convert_readings
from wqjax.data.variables import Variable, describe_variables, match_variables
from wqjax.errors import InputError
from wqjax.text import time_text

MAX_CELLS = 500_000_000
# A few times beyond a silence this long, or beyond a year's silence and in the future, are mistyped.
MAX_SILENCE = pd.Timedelta(days=50 * 365)


@dataclass(frozen=True)
class Panel:
    """`values` is NaN at gaps. `censored` is -1 where the value is a `<` bound, 1 for `>`, else 0."""

    grid: Grid
    times: pd.DatetimeIndex
    stations: tuple[str, ...]
    variables: tuple[Variable, ...]
    values: Float32[np.ndarray, "time station variable"]
    censored: Int8[np.ndarray, "time station variable"]

    @property
    def mask(self) -> Bool[np.ndarray, "time station variable"]:
        return ~np.isnan(self.values)


def build_panel(table: pd.DataFrame, grid: Grid, variables: Sequence[Variable] | None = None) -> Panel:
    """Put a tidy table on the grid. A step holds the mean of the readings since the step before it.

    With `variables`, the panel has exactly those, in their order and units, and NaN where the table has none.
    """
    if table.empty:
        raise InputError("There are no observations to put on the time grid.")
    own = describe_variables(table)
    variables = own if variables is None else tuple(variables)
    sources = match_variables(own, variables)
    stations = tuple(sorted(table["station"].unique()))
    first, last = grid.index_of([table["time"].min(), table["time"].max()])
    shape = (int(last - first) + 1, len(stations), len(variables))
    _check_span(table, grid, shape)

    values, censored = np.full(shape, np.nan, np.float32), np.zeros(shape, np.int8)
    station_codes = _codes(table["station"], stations)
    variable_codes = _codes(table["variable"], [variable.name for variable in own])
    signs = _codes(table["censored"], ["<", ">"])
    times, readings = table["time"].to_numpy(), table["value"].to_numpy()
    for position, source in sources.items():
        rows = np.flatnonzero(variable_codes == source)
        cells = (grid.index_of(times[rows]) - first) * len(stations) + station_codes[rows]
        value, sign = readings[rows], np.array([-1, 1, 0], np.int8)[signs[rows]]
        if np.bincount(cells).max() > 1:
            cells, value, sign = _step_means(cells, value, sign, _is_fault(value, own[source]))
        wanted = variables[position]
        if own[source].unit != wanted.unit:
            value = convert_readings(value, own[source].unit, wanted.unit, wanted.indicator)
        largest = np.finfo(np.float32).max
        values.reshape(-1, len(variables))[cells, position] = np.clip(value, -largest, largest)
        censored.reshape(-1, len(variables))[cells, position] = sign
    return Panel(grid, grid.times_at(np.arange(first, last + 1)), stations, variables, values, censored)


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


def _is_fault(values: Float[np.ndarray, " n"], variable: Variable) -> Bool[np.ndarray, " n"]:
    lower, upper = variable.bounds
    return np.isin(values, SENTINELS) | (values < lower) | (values > upper)


def _step_means(
    cells: np.ndarray, values: Float[np.ndarray, " n"], signs: Int8[np.ndarray, " n"], faults: np.ndarray
) -> tuple[np.ndarray, Float[np.ndarray, " cell"], Int8[np.ndarray, " cell"]]:
    """The mean of each cell's good readings, which is a bound only if they all are.

    A cell with nothing but faults keeps one as it is, for cleaning to find.
    """
    which, distinct = pd.factorize(cells)
    good = np.bincount(which, ~faults)
    fault = np.full(len(distinct), np.inf)
    np.minimum.at(fault, which[faults], values[faults])
    means = np.divide(np.bincount(which, np.where(faults, 0, values)), good, out=fault, where=good > 0)
    mean_signs = np.bincount(which, signs * ~faults) / np.maximum(good, 1)
    return distinct, means, np.trunc(mean_signs).astype(np.int8)
