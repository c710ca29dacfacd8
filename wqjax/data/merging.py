"""The readings of every sheet into one tidy table: one clock, one unit a variable, each sample once."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float64, Int, Int8
from pandas.api.types import union_categoricals

from wqjax.data.account import Account, counted
from wqjax.data.numbers import ABOVE, BELOW
from wqjax.data.observations import Observations
from wqjax.data.readings import Readings
from wqjax.data.series import Series
from wqjax.data.sheets import spread
from wqjax.data.units import SENTINELS, convert_readings
from wqjax.data.vocabulary import find_indicator, sort_key
from wqjax.errors import InputError


def merge(parts: list[Readings], account: Account) -> Observations:
    """Empties `parts`, so that the values of a large file are not held twice."""
    time = _on_one_clock(parts, account)
    station = _one_spelling(union_categoricals([part.station for part in parts], sort_categories=True), time, account)
    is_wide = np.repeat([part.is_wide for part in parts], [len(part.time) for part in parts])
    sample = _joined([np.zeros(len(part.time), np.uint64) if part.sample is None else part.sample for part in parts])
    first_rows = np.cumsum([0] + [len(part.time) for part in parts]).tolist()
    row = _joined([part.row + first if first else part.row for part, first in zip(parts, first_rows, strict=False)])
    series = list(dict.fromkeys(each for part in parts for each in part.series))
    positions = {each: position for position, each in enumerate(series)}
    which = _joined(
        [
            np.array([positions[each] for each in part.series], np.min_scalar_type(-len(series)))[part.which]
            for part in parts
        ]
    )
    value, sign = _joined([part.value for part in parts]), _joined([part.sign for part in parts])
    parts.clear()

    variables, variable = _one_unit(series, which, value, account)
    account.indicators = {each.name: each.indicator for each in variables}
    time_codes, distinct_times = pd.factorize(time, sort=True)
    moment = station.codes.astype(np.int64) * len(distinct_times) + time_codes
    key = (moment * len(variables))[row]
    key += variable
    if (key[1:] < key[:-1]).any():
        order = np.argsort(key, kind="stable")
        key, row, variable, value, sign = key[order], row[order], variable[order], value[order], sign[order]
        del order
    contested = np.unique(key[1:][key[1:] == key[:-1]] // len(variables))
    del key
    replicate = np.zeros(len(row), np.int8)
    if len(contested):
        cells = np.flatnonzero(np.isin(moment, contested)[row])
        shared = pd.DataFrame(
            {"row": row[cells], "variable": variable[cells], "value": value[cells], "sign": sign[cells]}
        )
        shared = shared.assign(moment=moment[row[cells]], sample=sample[row[cells]], is_wide=is_wide[row[cells]])
        replicate = replicate.astype(np.int32)
        replicate[cells] = _number_replicates(shared, account)
        kept = replicate >= 0
        row, variable, value, sign, replicate = (each[kept] for each in (row, variable, value, sign, replicate))
    time = time[row]
    _bound_non_detects(time, variable, value, sign, account)
    table = pd.DataFrame(
        {
            "station": station[row],
            "time": time,
            "variable": spread([each.name for each in variables], variable),
            "indicator": spread([each.indicator for each in variables], variable),
            "value": value,
            "unit": spread([each.unit for each in variables], variable),
            "censored": spread(["", ">" * bool(sign.max() > 0), "<" * bool(sign.min() < 0)], sign),
        },
        copy=False,
    )
    return Observations(table, replicate, account)


def _joined(arrays: list[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _on_one_clock(parts: list[Readings], account: Account) -> np.ndarray:
    """Times as written or, where their zones differ, in the westernmost: for one place, its standard time."""
    time = _joined([part.time for part in parts])
    if all(part.offset is None for part in parts):
        return time
    offset = _joined([np.full(len(part.time), np.nan) if part.offset is None else part.offset for part in parts])
    stated = pd.unique(offset[~np.isnan(offset)])
    if not len(stated):
        return time
    minutes = round(60 * float(stated.min()))
    zone = f"UTC{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
    if len(stated) == 1:
        account.note(f"Times are as written, in {zone}.")
        return time
    account.note(f"Times in {len(stated)} zones were put on one clock, {zone}. Any without a zone are as written.")
    return time - np.nan_to_num(np.round(60 * offset) - minutes).astype("timedelta64[m]")


def _one_spelling(station: pd.Categorical, time: np.ndarray, account: Account) -> pd.Categorical:
    """Stations whose names differ only in case are one, unless they report at the same times."""
    counts = np.bincount(station.codes, minlength=len(station.categories))
    names = station.categories.tolist()
    commonest: dict[str, int] = {}
    for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        first = commonest.setdefault(names[code].lower(), code)
        if first != code and not np.isin(time[station.codes == code], time[station.codes == first]).any():
            account.note(f"Station {names[code]!r} is taken to be {names[first]!r}.")
            names[code] = names[first]
    used = names[int(counts.argmax())]
    return spread([name if count else used for name, count in zip(names, counts, strict=True)], station.codes)


def _one_unit(
    series: list[Series],
    which: Int[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    account: Account,
) -> tuple[list[Series], Int[np.ndarray, " cell"]]:
    """The variables by name, and each cell's among them. Converts `value` in place where units are mixed."""
    counts = np.zeros(len(series), np.int64)
    for start in range(0, len(which), 1 << 22):  # in pieces, as bincount widens its input
        counts += np.bincount(which[start : start + (1 << 22)], minlength=len(series))
    quantity_of_name: dict[str, str] = {}
    groups: dict[str, list[int]] = defaultdict(list)
    for position in np.flatnonzero(counts).tolist():
        groups[quantity_of_name.setdefault(series[position].name, series[position].quantity)].append(position)

    def preference(position: int) -> tuple[bool, bool, int | np.integer, str]:
        each, entry = series[position], find_indicator(series[position].indicator)
        return (
            not each.unit,
            not (entry and entry.unit == each.unit),
            -counts[position],
            each.name + each.unit,
        )

    variables: dict[str, Series] = {}
    names = [""] * len(series)
    for group in groups.values():
        members: dict[Series, list[int]] = {}
        units = len({series[position].unit for position in group} - {""})
        for position in sorted(group, key=preference):
            each = series[position]
            heads = (head for head in members if _join(each, head, units, which == position, value, account))
            members.setdefault(next(heads, each), []).append(position)
        for head, positions in members.items():
            name = head.name
            if sum(other.name == name for other in members) > 1:
                account.note(f"{name!r} comes in units that do not convert, and is a variable for each.")
                name = f"{name} ({head.unit or 'no unit'})"
            while name in variables:
                name += "'"
            variables[name] = replace(head, name=name)
            for position in positions:
                names[position] = name
    ranks = {name: rank for rank, name in enumerate(sorted(variables, key=sort_key))}
    return [variables[name] for name in ranks], np.array([ranks.get(name, 0) for name in names], which.dtype)[which]


def _join(
    each: Series,
    head: Series,
    units: int,
    cells: Bool[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    account: Account,
) -> bool:
    """Convert the `cells` of a series to the unit of `head`, if they are the same thing."""
    if each.indicator != head.indicator:
        return False
    if not each.unit:
        return units < 2 or not head.unit or bool(np.isnan(value[cells]).all())
    if each.unit != head.unit:
        try:
            value[cells] = convert_readings(value[cells], each.unit, head.unit, head.indicator)
        except InputError:
            return False
        account.note(
            f"{counted(int(cells.sum()), 'value')} of {head.name!r} converted from {each.unit} to {head.unit}."
        )
    return True


def _number_replicates(cells: pd.DataFrame, account: Account) -> Int[np.ndarray, " cell"]:
    """Number the samples that share a station and time, with -1 for a row that repeats an earlier one."""
    cells["content"] = pd.util.hash_pandas_object(cells[["variable", "value", "sign"]], index=False)
    rows = cells.groupby("row").agg({"moment": "first", "sample": "first", "content": "sum"})
    repeats = rows.index[rows.duplicated()]
    account.leave_out(len(repeats), "row", "exact repeats of another row")
    kept = cells[~cells["row"].isin(repeats)]
    numbers = kept.groupby(["moment", "variable"]).cumcount()
    # A wide row is one sample, even where it lacks a value that the others have.
    wide = kept[kept["is_wide"] & (numbers > 0).groupby(kept["moment"]).transform("any")]
    numbers[wide.index] = wide.groupby("moment")["row"].rank(method="dense").astype(int) - 1
    if extra := int(np.count_nonzero(numbers)):
        account.note(f"{counted(extra, 'value')} from replicate samples. A step of the time grid holds their mean.")
    return numbers.reindex(cells.index, fill_value=-1).to_numpy()


def _bound_non_detects(
    time: np.ndarray,
    variable: Int[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    sign: Int8[np.ndarray, " cell"],
    account: Account,
) -> None:
    """Give each `ND` without a limit the least that its variable has shown by then, or else 0, in place."""
    unbounded = np.isnan(value)
    for each in np.unique(variable[unbounded]):
        cells = variable == each
        known = cells & (value > 0) & ~np.isin(value, SENTINELS)
        by_time = pd.Series(value[known]).groupby(time[known])
        for side, extremes in ((BELOW, by_time.min().cummin()), (ABOVE, by_time.max().cummax())):
            wanted = cells & unbounded & (sign == side)
            value[wanted] = np.append(0.0, extremes)[extremes.index.searchsorted(time[wanted], side="right")]
    if unbounded.any():
        account.note(
            f"{counted(int(unbounded.sum()), 'censored value')} with no stated limit: "
            "the bound is the variable's most extreme value up to that time."
        )
