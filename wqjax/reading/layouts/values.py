"""The values of a sheet: a variable in each column of a wide table, or in each row of a long one."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Float64, Int, Int8

from wqjax.data.reading_log import NO_VALUES, ReadingLog
from wqjax.data.vocabulary import find_unit, folded, interpret, sort_key, words
from wqjax.errors import InputError
from wqjax.reading.cells.flags import QUALIFIERS, is_qualifier, qualify, refuse_loose_signs
from wqjax.reading.cells.numbers import BELOW, Numbers, read_numbers
from wqjax.reading.containers.sheets import NoTable, Sheet, cell_text, spread, text_column
from wqjax.reading.formats import FORMATS, ROLES, Options, name_key, pattern
from wqjax.reading.layouts.roles import DATE_PARTS, DETAILS, Roles
from wqjax.reading.layouts.series import Namer, Series
from wqjax.text import some_of

_NOT_VARIABLE = pattern(FORMATS["not_variables"])
_ROLE_NAMES = {key for role in ("station", "time", "clock", "sample", *DATE_PARTS) for key in ROLES[role]}
_UNIT_AFFIX = re.compile("units?|uom|单位")


@dataclass(frozen=True)
class Values:
    """Each cell's value and sign, and its position in `series`."""

    series: list[Series]
    which: Int[np.ndarray, "#row column"]
    values: Float64[np.ndarray, "row column"]
    signs: Int8[np.ndarray, "row column"]


def no_numbers(sheet: Sheet) -> NoTable:
    return NoTable(
        f"{sheet.place} has no numbers to read in {some_of(list(map(str, sheet.cells)), 12)}. "
        "Give a table with a column for each variable, or with variable and value columns."
    )


def read_wide(sheet: Sheet, roles: Roles, options: Options, reading_log: ReadingLog) -> Values:
    namer = Namer(sheet, reading_log)
    names = [name for name in map(str, sheet.cells) if name not in roles.values()]
    qualifiers = _companions(names, QUALIFIERS["affix"], is_qualifier)
    units = _companions(names, _UNIT_AFFIX, lambda name: name_key(name) in ROLES["unit"])
    companions = {name for group in (*qualifiers.values(), *units.values()) for name in group}
    described = {name: namer.describe(name) for name in names if name not in companions}
    candidates = sorted(_without_labels(sheet, described, reading_log), key=sort_key)

    columns = {}
    for name, numbers in read_numbers(sheet, candidates, options.decimal).items():
        for qualifier in qualifiers[name]:
            numbers = qualify(sheet, qualifier, numbers, reading_log)
        if _holds_readings(sheet, described[name], numbers, reading_log):
            columns[name] = numbers
    if not columns:
        raise no_numbers(sheet)

    alike = Counter((described[name].quantity, described[name].indicator) for name in columns)
    fraction = {"fraction": text_column(sheet.cells[roles["fraction"]])} if "fraction" in roles else {}
    series: list[Series] = []
    positions = []
    for name in columns:
        details = fraction | ({"unit": text_column(sheet.cells[units[name][0]])} if units[name] else {})
        found, which = namer.describe_rows(name, details)
        positions.append(which + len(series))
        # Two columns of one table are two variables, however alike their names.
        is_twin = alike[described[name].quantity, described[name].indicator] > 1
        series += [replace(each, quantity=each.name) if is_twin else each for each in found]
    return Values(
        series,
        np.stack(np.broadcast_arrays(*positions), axis=1).astype(np.min_scalar_type(-len(series))),
        np.stack([numbers.values for numbers in columns.values()], axis=1),
        np.stack([numbers.signs for numbers in columns.values()], axis=1),
    )


def read_long(sheet: Sheet, roles: Roles, options: Options, reading_log: ReadingLog) -> Values:
    read = read_numbers(sheet, [roles[role] for role in ("value", "limit") if role in roles], options.decimal)
    numbers = read[roles["value"]]
    _count_strays(sheet, roles["value"], numbers, reading_log)
    for name in (name for name in map(str, sheet.cells) if name not in roles.values()):
        if is_qualifier(name):
            numbers = qualify(sheet, name, numbers, reading_log)
        elif sheet.cells[name].notna().any():
            refuse_loose_signs(sheet, name)
            reading_log.skip(name, "column", "details beside the values")

    details = {role: text_column(sheet.cells[roles[role]]) for role in DETAILS if role in roles}
    values, signs = numbers.values, numbers.signs
    if "limit" in roles:
        limits = read[roles["limit"]].values
        at_limit = (signs == BELOW) & ~(values > 0) & (limits > 0)
        values = np.where(at_limit, limits, values)
        if "limit_unit" in roles and "unit" in roles:
            limit_units = text_column(sheet.cells[roles["limit_unit"]])
            details["unit"] = _either(at_limit & (limit_units != ""), limit_units, details["unit"])
    if "variable" in details and (nameless := (details["variable"] == "") & numbers.present).any():
        reading_log.leave_out(nameless.sum(), "row", "no variable named", sheet.at(int(nameless.argmax())))
        values, signs = np.where(nameless, np.nan, values), signs * ~nameless
    series, which = Namer(sheet, reading_log).describe_rows(roles["value"], details)
    return Values(series, which[:, None], values[:, None], signs[:, None])


def _either(choice: np.ndarray, chosen: pd.Categorical, otherwise: pd.Categorical) -> pd.Categorical:
    codes = np.where(choice, chosen.codes, otherwise.codes.astype(int) + len(chosen.categories))
    return spread([*chosen.categories, *otherwise.categories], codes)


def _companions(names: list[str], affix: re.Pattern[str], is_bare: Callable[[str], bool]) -> dict[str, list[str]]:
    """For each column, those named after it, as `TP_flag` is. Bare names go with a lone variable."""
    by_words = {interpret(name).quantity: name for name in names}
    by_words |= {" ".join(words(name)): name for name in names}
    measured = [name for name in names if interpret(name).indicator or interpret(name).unit or folded(name) == "value"]
    companions: dict[str, list[str]] = defaultdict(list)
    for name in names:
        parts = words(re.sub(r"^[rR](?=\d{5}$)", "remark p", name)) or [""]
        stems = [parts[1:]] if affix.fullmatch(parts[0]) else []
        if affix.fullmatch(parts[-1]) and interpret(name).unit != "°F":
            stems.append(parts[:-1])
        bases = [by_words[stem] for stem in map(" ".join, stems) if by_words.get(stem, name) != name]
        if is_bare(name) and len(measured) == 1:
            bases += measured
        if bases:
            companions[bases[0]].append(name)
    return companions


def _without_labels(sheet: Sheet, described: dict[str, Series], reading_log: ReadingLog) -> list[str]:
    """The columns that are not named as counters, codes or coordinates."""
    coordinates = {"x", "y"} if {"x", "y"} <= set(map(folded, described)) else set()
    kept = []
    for name, series in described.items():
        label = " ".join(words(re.sub(r"(?<=.)(\([^)]*\)| #\d+)", "", reading_log.descriptions.get(name, name))))
        is_label = _NOT_VARIABLE.fullmatch(label) or name_key(name) in _ROLE_NAMES or label in coordinates
        unit = find_unit(series.unit)
        if not is_label or series.indicator or (unit and unit.kind not in ("none", "length")):
            kept.append(name)
        elif sheet.cells[name].notna().any():
            reading_log.skip(name, "column", "codes, counters or coordinates")
    return kept


def _holds_readings(sheet: Sheet, series: Series, numbers: Numbers, reading_log: ReadingLog) -> bool:
    """A known variable needs one reading. An unknown one needs numbers, and not mostly words."""
    name, present, strays = series.name, np.count_nonzero(numbers.present), np.count_nonzero(numbers.stray)
    is_known = series.indicator or series.unit or name in reading_log.descriptions
    if present and (is_known or (4 * present >= strays and not np.isnan(numbers.values).all())):
        _count_strays(sheet, name, numbers, reading_log)
        return True
    if present or strays:
        refuse_loose_signs(sheet, name)
        if is_known:
            _refuse_units_in_cells(sheet, name, int(numbers.stray.argmax()))
        reading_log.skip(name, "column", "text, not numbers")
    elif not name.startswith("unnamed"):
        reading_log.skip(name, "column", NO_VALUES)
    return False


def _refuse_units_in_cells(sheet: Sheet, name: str, row: int) -> None:
    cell = cell_text(sheet.cells[name].iloc[row])
    if (parts := re.fullmatch(r"[-<>\s]*\d[\d.,]*(\D.*)", cell)) and find_unit(parts[1]):
        raise InputError(
            f"{sheet.at(row)}: {cell!r} in {name!r} has its unit beside the number. "
            "Keep numbers alone in the cells, and the unit in the header."
        )


def _count_strays(sheet: Sheet, name: str, numbers: Numbers, reading_log: ReadingLog) -> None:
    if numbers.stray.any():
        row = int(numbers.stray.argmax())
        example = f"{str(sheet.cells[name].iloc[row])[:40]!r} in {name}, {sheet.at(row)}"
        reading_log.leave_out(numbers.stray.sum(), "cell", "not a number", example)
