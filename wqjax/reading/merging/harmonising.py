"""Series that measure the same thing into one variable, in one unit."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float64, Int

from wqjax.data.reading_log import ReadingLog
from wqjax.data.units import convert_readings
from wqjax.data.vocabulary import find_indicator, sort_key
from wqjax.errors import InputError
from wqjax.reading.layouts.series import Series
from wqjax.text import counted


def harmonise(
    series: list[Series],
    which: Int[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    reading_log: ReadingLog,
) -> tuple[list[Series], Int[np.ndarray, " series"]]:
    """The variables by name, and each series' among them. Converts `value` in place where units are mixed."""
    counts = np.zeros(len(series), np.int64)
    for start in range(0, len(which), 1 << 22):  # in pieces, as bincount widens its input
        counts += np.bincount(which[start : start + (1 << 22)], minlength=len(series))
    quantity_of_name: dict[str, str] = {}
    groups: dict[str, list[int]] = defaultdict(list)
    for position in np.flatnonzero(counts).tolist():
        reading_log.meanings.setdefault(series[position].name, {})[
            series[position].indicator, series[position].unit
        ] = None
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
            heads = (
                head for head in members if _convert_if_alike(each, head, units, which == position, value, reading_log)
            )
            members.setdefault(next(heads, each), []).append(position)
        for head, positions in members.items():
            name = head.name
            if sum(other.name == name for other in members) > 1:
                reading_log.note(f"{name!r} comes in units that do not convert, and is a variable for each.")
                name = f"{name} ({head.unit or 'no unit'})"
            while name in variables:
                name += "'"
            variables[name] = replace(head, name=name)
            for position in positions:
                names[position] = name
    ranks = {name: rank for rank, name in enumerate(sorted(variables, key=sort_key))}
    return [variables[name] for name in ranks], np.array([ranks.get(name, 0) for name in names], which.dtype)


def _convert_if_alike(
    each: Series,
    head: Series,
    units: int,
    cells: Bool[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    reading_log: ReadingLog,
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
        reading_log.note(
            f"{counted(int(cells.sum()), 'value')} of {head.name!r} converted from {each.unit} to {head.unit}."
        )
    return True
