"""The readings of every sheet into one tidy table: one clock, one unit a variable, each sample once."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float64, Int, Int8
from pandas.api.types import union_categoricals

from wqjax.data.observations import Observations
from wqjax.data.reading_log import ReadingLog
from wqjax.data.units import SENTINELS
from wqjax.reading.cells.clocks import standard_offset
from wqjax.reading.cells.numbers import BELOW
from wqjax.reading.containers.sheets import spread
from wqjax.reading.layouts.extraction import Readings
from wqjax.reading.layouts.series import Series
from wqjax.reading.layouts.stations import join_periods, one_spelling
from wqjax.reading.merging.assumed_units import check_assumed_units
from wqjax.reading.merging.depths import separate_depths
from wqjax.reading.merging.harmonising import harmonise
from wqjax.reading.merging.replicates import number_replicates
from wqjax.text import counted


def merge(parts: list[Readings], time_zone: str | None, reading_log: ReadingLog) -> Observations:
    """Empties `parts`, so that the values of a large file are not held twice."""
    time = _on_one_clock(parts, time_zone, reading_log)
    stations = join_periods([part.station for part in parts], [part.title for part in parts], reading_log)
    station = one_spelling(union_categoricals(stations, sort_categories=True), time, reading_log)
    sheets = pd.DataFrame({"is_wide": [part.is_wide for part in parts], "is_tidy": [part.is_tidy for part in parts]})
    sample = _joined([np.zeros(len(part.time), np.uint64) if part.sample is None else part.sample for part in parts])
    first_rows = np.cumsum([0] + [len(part.time) for part in parts]).tolist()
    row = _joined([part.row + first if first else part.row for part, first in zip(parts, first_rows, strict=False)])
    series, which = _all_series(parts)
    value, sign = _joined([part.value for part in parts]), _joined([part.sign for part in parts])
    depths = _all_depths(parts)
    parts.clear()

    variables, variable_of = harmonise(series, which, value, reading_log)
    converted = np.array([each.unit != variables[head].unit for each, head in zip(series, variable_of, strict=True)])
    variable = variable_of[which]
    variables = check_assumed_units(variables, variable, value, row, time, reading_log)
    reading_log.indicators = {each.name: each.indicator for each in variables}
    if depths:
        station, time = separate_depths(station, time, *depths, row, variable, reading_log)
    time_codes, distinct_times = pd.factorize(time, sort=True)
    moment = station.codes.astype(np.int64) * len(distinct_times) + time_codes
    key = (moment * len(variables))[row]
    key += variable
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        key, row, which, value, sign = key[order], row[order], which[order], value[order], sign[order]
        variable = variable_of[which]
        del order
    contested = np.unique(key[1:][key[1:] == key[:-1]] // len(variables))
    del key
    # Before repeats are sought, so that an ND equals the bound that a tidy table gave it.
    unbounded = np.isnan(value)
    if unbounded.any():
        _bound_non_detects(station.codes[row].astype(np.int64) * len(variables) + variable, value, sign, unbounded)
    replicate = np.zeros(len(row), np.int8)
    if len(contested):
        cells = np.flatnonzero(np.isin(moment, contested)[row])
        shared = pd.DataFrame(
            {"row": row[cells], "variable": variable[cells], "value": value[cells], "sign": sign[cells]}
        )
        sheet = np.searchsorted(first_rows, row[cells], side="right") - 1
        samples = sample[row[cells]]
        if depths:  # depths that share a series are still different samples
            depth, at = pd.Series(depths[0][row[cells]]).fillna(0), moment[row[cells]]
            differ = (
                (depth.groupby([at, samples, variable[cells]]).transform("nunique") > 1).groupby(at).transform("any")
            )
            samples = samples + depth.where(differ, 0).to_numpy().view(np.uint64)
        shared = shared.assign(
            moment=moment[row[cells]], sample=samples, sheet=sheet, converted=converted[which[cells]]
        )
        shared = shared.join(sheets, "sheet")
        replicate = replicate.astype(np.int32)
        replicate[cells] = number_replicates(shared, reading_log)
        kept = np.arange(len(row))
        kept[cells] = cells[np.lexsort((value[cells], replicate[cells], variable[cells], moment[row[cells]]))]
        kept = kept[replicate[kept] >= 0]
        row, variable, value, sign, replicate = (each[kept] for each in (row, variable, value, sign, replicate))
        unbounded = unbounded[kept]
    if count := int(np.count_nonzero(unbounded)):
        reading_log.note(
            f"{counted(count, 'censored value')} with no stated limit: "
            "the bound is the most extreme value at that station up to that time, or else 0."
        )
    table = pd.DataFrame(
        {
            "station": station[row],
            "time": time[row],
            "variable": spread([each.name for each in variables], variable),
            "indicator": spread([each.indicator for each in variables], variable),
            "value": value,
            "unit": spread([each.unit for each in variables], variable),
            "censored": spread(["", ">" * bool(sign.max() > 0), "<" * bool(sign.min() < 0)], sign),
        },
        copy=False,
    )
    return Observations(table, replicate, reading_log)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _all_series(parts: list[Readings]) -> tuple[list[Series], Int[np.ndarray, " cell"]]:
    """The distinct series, and each cell's position among them."""
    series = list(dict.fromkeys(each for part in parts for each in part.series))
    positions = {each: position for position, each in enumerate(series)}
    narrow = np.min_scalar_type(-len(series))
    return series, _joined([np.array([positions[each] for each in part.series], narrow)[part.which] for part in parts])


def _all_depths(parts: list[Readings]) -> tuple[Float64[np.ndarray, " row"], pd.Categorical] | None:
    if all(part.depth is None for part in parts):
        return None
    depths = [np.full(len(part.time), np.nan) if part.depth is None else part.depth for part in parts]
    layers = [spread([""], 0 * part.station.codes) if part.layer is None else part.layer for part in parts]
    return _joined(depths), union_categoricals(layers)


def _on_one_clock(parts: list[Readings], time_zone: str | None, reading_log: ReadingLog) -> np.ndarray:
    """Times in the standard time of the zone named; else as written or, where zones differ, in the westernmost."""
    time = _joined([part.time for part in parts])
    if all(part.offset is None for part in parts):
        return time
    offset = _joined([np.full(len(part.time), np.nan) if part.offset is None else part.offset for part in parts])
    stated = pd.unique(offset[~np.isnan(offset)])
    if not len(stated):
        return time
    hours = standard_offset(time_zone, pd.Timestamp(time.max()).year) if time_zone else float(stated.min())
    minutes = round(60 * hours)
    zone = f"UTC{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    if (stated == hours).all():
        reading_log.note(f"Times are as written, in {zone}.")
        return time
    reading_log.note(f"Times were put on one clock, {zone}, without summer time. Any without a zone are as written.")
    return time - np.nan_to_num(np.round(60 * offset) - minutes).astype("timedelta64[m]")


def _bound_non_detects(
    series: Int[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    sign: Int8[np.ndarray, " cell"],
    unbounded: Bool[np.ndarray, " cell"],
) -> None:
    """Give each `ND` without a limit the least that its own series has shown by then, or else 0, in place."""
    cells = np.flatnonzero(np.isin(series, series[unbounded]))
    known = pd.Series(value[cells]).where(lambda values: (values > 0) & ~values.isin(SENTINELS))
    least = known.fillna(np.inf).groupby(series[cells]).cummin().replace(np.inf, 0)
    most = known.fillna(0).groupby(series[cells]).cummax()
    value[cells] = np.where(unbounded[cells], np.where(sign[cells] == BELOW, least, most), value[cells])
