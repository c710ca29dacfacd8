"""The values of a sheet: a variable in each column of a wide table, or in each row of a long one."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float64, Int, Int8

from wqjax.data.reading_log import NO_VALUES
from wqjax.data.units import SENTINELS, convert
from wqjax.data.vocabulary import find_unit, folded, sort_key, words
from wqjax.errors import InputError
from wqjax.reading.cells.flags import LEFT_OUT, schemes_for
from wqjax.reading.cells.numbers import ABOVE, BELOW, Numbers, read_numbers
from wqjax.reading.containers.sheets import NoTable, Sheet, cell_text, cells_where, either, spread
from wqjax.reading.formats import CELLS, NAMES, name_key
from wqjax.reading.layouts.columns import Column, Layout
from wqjax.reading.layouts.series import DETAILS, Series
from wqjax.text import some_of


@dataclass(frozen=True)
class Values:
    """Each cell's value and sign, and its position in `series`. Each row's depth, in metres or else in words."""

    series: list[Series]
    which: Int[np.ndarray, "#row column"]
    values: Float64[np.ndarray, "row column"]
    signs: Int8[np.ndarray, "row column"]
    depth: Float64[np.ndarray, " row"] | None
    layer: pd.Categorical | None


def no_numbers(sheet: Sheet) -> NoTable:
    return NoTable(
        f"{sheet.place} has no numbers to read in {some_of(list(map(str, sheet.cells)), 12)}. "
        'Give a table with a column for each variable, or name one with --role "COLUMN=value".'
    )


def read_values(layout: Layout, usable: Bool[np.ndarray, " row"]) -> Values:
    """`usable` marks the rows in which a cell that is left out is worth counting."""
    names = [column.name for column in layout.having("value", "limit", "depth")]
    names += [column.name for column in layout.having("sign") if column.is_numeric]
    read = read_numbers(_without_told_units(layout), names, layout.instructions.decimal_mark)
    series: list[Series] = []
    columns: dict[Column, Numbers] = {}
    positions = []
    for column in sorted(layout.having("value"), key=lambda column: sort_key(column.name)):
        numbers = _flagged(layout, column, read, usable)
        if layout.is_wide and not _holds_readings(layout, column, numbers):
            continue
        _count_strays(layout, column, numbers.stray & usable)
        details = [(layout.roles[each.name].kind, each.texts) for each in layout.beside(column, *DETAILS)]
        numbers, details = _at_limits(layout, column, numbers, details, read)
        found, which = layout.namer.describe_rows(column.name, details)
        if not layout.is_wide:
            numbers = _without_non_variables(layout, numbers, found, which, usable)
            if layout.count("value") > 1:
                found = [_named_apart(each, f"{each.name}, {column.name}") for each in found]
        columns[column] = numbers
        positions.append(which + len(series))
        series += found
    if not columns:
        raise no_numbers(layout.sheet)
    return Values(
        _twins_apart(series) if layout.is_wide else series,
        np.stack(np.broadcast_arrays(*positions), axis=1).astype(np.min_scalar_type(-len(series))),
        np.stack([numbers.values for numbers in columns.values()], axis=1),
        np.stack([numbers.signs for numbers in columns.values()], axis=1),
        *_depths(layout, read),
    )


def _without_told_units(layout: Layout) -> Sheet:
    """The sheet with `8 mg/L` as `8`, in the columns that the user says are in mg/L."""
    sheet, bare = layout.sheet, {}
    for column in layout.having("value"):
        told = layout.instructions.about(column.name)
        if told and told.unit and isinstance(column.cells.dtype, pd.StringDtype):
            bare[column.name] = column.cells.str.replace(rf"(?i)\s*{re.escape(told.unit)}\s*$", "", regex=True)
    return replace(sheet, cells=sheet.cells.assign(**bare)) if bare else sheet


def _flagged(layout: Layout, column: Column, read: dict[str, Numbers], usable: Bool[np.ndarray, " row"]) -> Numbers:
    """A column's numbers as their flags leave them: made bounds, or left out."""
    numbers, flags = read[column.name], layout.beside(column, "sign", "quality")
    for text in (read[each.name] for each in flags if each.name in read):  # a sign with its number, as in <0.02
        bound = text.signs != 0
        values = np.where(bound & ~np.isnan(text.values), text.values, numbers.values)
        numbers = Numbers(values, np.where(bound, text.signs, numbers.signs), numbers.stray)
    # Those that say what kind of sample a row is have been applied to the row.
    flags = [each for each in flags if not each.is_empty and not schemes_for(each.name, "samples")]
    flags = [each for each in flags if each.name not in read or each.name in layout.instructions.flags]
    if not flags:
        return numbers
    signs, rejected, is_flagged = numbers.signs.copy(), np.zeros(len(usable), bool), np.zeros(len(usable), bool)
    for each in flags:
        role = layout.roles[each.name]
        may_censor = role.kind == "sign" or bool(role.of) or layout.count("value") == 1
        for meaning, rows in layout.rows_by_meaning(each).items():
            if meaning in LEFT_OUT:
                _leave_out(layout, rows & numbers.present & usable & ~rejected, "cell", LEFT_OUT[meaning])
                rejected |= rows
            elif may_censor:
                signs[rows] = BELOW if meaning == "below" else ABOVE
        is_flagged |= cells_where(each.texts, lambda text: not CELLS["missing"].fullmatch(folded(text))) & may_censor
    _leave_out(layout, is_flagged & usable & ~numbers.present & (signs == 0), "cell", "a flag, but no value")
    return Numbers(np.where(rejected, np.nan, numbers.values), signs * ~rejected, numbers.stray)


def _at_limits(
    layout: Layout,
    column: Column,
    numbers: Numbers,
    details: list[tuple[str, pd.Categorical]],
    read: dict[str, Numbers],
) -> tuple[Numbers, list[tuple[str, pd.Categorical]]]:
    """A bound without a number takes the detection limit beside it, and that limit's unit."""
    units = [texts for role, texts in details if role == "unit"][:1]
    for limit in layout.beside(column, "limit")[:1]:
        limits = read[limit.name].values
        # A cell that says "too numerous to count" is not about the limit of detection.
        at_limit = (numbers.signs != 0) & (read[column.name].signs != ABOVE) & ~(numbers.values > 0) & (limits > 0)
        numbers = replace(numbers, values=np.where(at_limit, limits, numbers.values))
        for limit_unit in layout.having("limit_unit")[:1]:
            own = units[0] if units else spread([""], np.zeros(len(limits), np.int8))
            units = [either(at_limit & (limit_unit.texts != ""), limit_unit.texts, own)]
    return numbers, [each for each in details if each[0] != "unit"] + [("unit", texts) for texts in units]


def _without_non_variables(
    layout: Layout,
    numbers: Numbers,
    series: list[Series],
    which: Int[np.ndarray, " row"],
    usable: Bool[np.ndarray, " row"],
) -> Numbers:
    """The rows of a long table that name no variable, or that give a depth, hold nothing to forecast."""

    def is_depth(name: str) -> bool:
        key = name_key(layout.namer.spelled_out(name))
        is_settled = layout.namer.is_tidy or layout.instructions.about(name) or re.search(r"(?i)secchi|snow|ice", name)
        return not is_settled and any(NAMES[kind].fullmatch(key) for kind in ("depth", "other_depth"))

    for why, hits in (
        ("no variable named", [not each.name for each in series]),
        ("a depth, which is not a variable", [is_depth(each.name) for each in series]),
    ):
        if any(hits):
            rows = np.array(hits)[which] & numbers.present
            _leave_out(layout, rows & usable, "row", why)
            numbers = Numbers(np.where(rows, np.nan, numbers.values), numbers.signs * ~rows, numbers.stray)
    return numbers


def _named_apart(series: Series, name: str) -> Series:
    return replace(series, name=name, quantity=name)


def _twins_apart(series: list[Series]) -> list[Series]:
    """Two columns of one table are two variables, however alike their names."""
    alike = Counter(
        (quantity, indicator) for quantity, indicator, _ in {(s.quantity, s.indicator, s.name) for s in series}
    )
    series = [_named_apart(each, each.name) if alike[each.quantity, each.indicator] > 1 else each for each in series]
    # Beside ammonium, a sonde's NH3 is the un-ionised share of it.
    if any(each.indicator == "NH3-N" and re.search("nh4|ammonium", folded(each.name)) for each in series):
        return [replace(each, indicator="") if words(each.quantity) == ["nh3"] else each for each in series]
    return series


def _holds_readings(layout: Layout, column: Column, numbers: Numbers) -> bool:
    """A known variable needs one reading. An unknown one needs numbers, and not mostly words."""
    present, strays = np.count_nonzero(numbers.present), np.count_nonzero(numbers.stray)
    is_known = column.is_known or column.name in layout.told
    if present and (is_known or (4 * present >= strays and not np.isnan(numbers.values).all())):
        return True
    if strays and is_known:
        row = int(numbers.stray.argmax())
        cell = cell_text(column.cells.iloc[row])
        if (parts := re.fullmatch(r"[-<>\s]*\d[\d.,]*(\D.*)", cell)) and find_unit(parts[1]):
            raise InputError(
                f"{layout.sheet.at(row)}: {cell!r} in {column.name!r} has its unit beside the number. "
                f'Add --unit "{column.name}={parts[1].strip()}".'
            )
    layout.assign(column, "ignored", why="text, not numbers" if present or strays else NO_VALUES)
    return False


def _count_strays(layout: Layout, column: Column, stray: Bool[np.ndarray, " row"]) -> None:
    if stray.any():
        row = int(stray.argmax())
        example = f"{str(column.cells.iloc[row])[:40]!r} in {column.name}, {layout.sheet.at(row)}"
        layout.reading_log.leave_out(stray.sum(), "cell", "not a number", example)


def _leave_out(layout: Layout, rows: Bool[np.ndarray, " row"], what: str, why: str) -> None:
    layout.reading_log.leave_out(rows.sum(), what, why, layout.sheet.at(int(rows.argmax())))


def _depths(
    layout: Layout, read: dict[str, Numbers]
) -> tuple[Float64[np.ndarray, " row"] | None, pd.Categorical | None]:
    columns = layout.having("depth")
    if not columns:
        return None, None
    depth = np.full(len(layout.sheet.cells), np.nan)
    layer = spread([""], np.zeros(len(depth), np.int8))
    for column in columns:
        numbers = read[column.name]
        values = np.where(np.isin(numbers.values, SENTINELS), np.nan, numbers.values)
        units = [each.texts for each in layout.having("unit") if layout.roles[each.name].of == column.name]
        found, which = layout.namer.describe_rows(column.name, [("unit", texts) for texts in units[:1]])
        values = values * np.array([_metres_in(each.unit) for each in found])[which]
        # Negative throughout, they are heights. Among depths, they are codes such as -88, or a sonde in the air.
        values = np.where(values < -1, np.nan, values) if (values > 0).any() else np.abs(values)
        depth = np.where(np.isnan(depth), values, depth)
        if numbers.stray.any():
            texts = [
                text if CELLS["layer"].fullmatch(folded(text)) or not column.is_numeric else ""
                for text in column.texts.categories
            ]
            layer = either(
                numbers.stray & (layer == ""), spread([text.lower() for text in texts], column.texts.codes), layer
            )
    return depth, layer


def _metres_in(unit: str) -> float:
    known = find_unit(unit)
    return float(convert(1.0, unit, "m")) if known and known.kind == "length" else 1.0
