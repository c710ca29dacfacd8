"""What the values of a sheet measure: one variable a column in a wide table, one a row in a long one."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Float64, Int, Int8

from wqjax.data.account import NO_VALUES, Account, some_of
from wqjax.data.formats import FORMATS, ROLES, Options, name_key, pattern
from wqjax.data.layout import DATE_PARTS, Roles
from wqjax.data.numbers import ABOVE, BELOW, Numbers, read_numbers
from wqjax.data.observations import COLUMNS
from wqjax.data.sheets import MAX_COLUMNS, NoTable, Sheet, cells_where, spread, text_column
from wqjax.data.vocabulary import FRACTIONS, find_indicator, find_unit, folded, interpret, sort_key, words
from wqjax.errors import InputError

_NOT_VARIABLE = pattern(FORMATS["not_variables"])
_QUALIFIERS = {kind: pattern(text) for kind, text in FORMATS["qualifiers"].items()}
_ROLE_NAMES = {key for role in ("station", "time", "clock", "sample", *DATE_PARTS) for key in ROLES[role]}
# USGS columns, such as p00300, 04_00300 and 149_00300_00003: series, parameter and statistic.
_USGS_COLUMN = re.compile(r"(?:x_|p|(?P<series>\d+)_(?!0000))?(?P<code>\d{5})(?:_(?P<statistic>\w+))?")
_USGS_LEGEND = re.compile(r"#\s+(?:(\d+)\s+|p)?(\d{5})\s+(?:(\d{5})\s+)?(?:-\s+)?(\D.*)", re.IGNORECASE)


@dataclass(frozen=True)
class Series:
    """A variable in one unit. Those with one `quantity` are the same variable, in any file."""

    name: str
    quantity: str
    indicator: str
    unit: str


@dataclass(frozen=True)
class Values:
    """Each cell's value and sign, and its position in `series`: by row if long, by column if wide."""

    series: list[Series]
    which: Int[np.ndarray, "#row #column"]
    values: Float64[np.ndarray, "row column"]
    signs: Int8[np.ndarray, "row column"]


def is_tidy(sheet: Sheet) -> bool:
    """Whether this is wqjax's own table, whose names, indicators and replicates are already settled."""
    return set(COLUMNS) <= set(sheet.cells)


def no_numbers(sheet: Sheet) -> NoTable:
    return NoTable(
        f"{sheet.place} has no numbers to read in {some_of(list(map(str, sheet.cells)), 12)}. "
        "Give a table with a column for each variable, or with variable and value columns."
    )


def read_wide(sheet: Sheet, roles: Roles, options: Options, account: Account) -> Values:
    legend = _legend(sheet)
    names = [name for name in map(str, sheet.cells) if name not in roles.values()]
    qualified = _qualified_columns(names)
    described = {
        name: _describe(name, sheet.units.get(name, ""), legend, account)
        for name in names
        if name not in qualified
    }
    coordinates = {"x", "y"} if {"x", "y"} <= set(map(folded, names)) else set()
    for name, series in list(described.items()):
        label = " ".join(words(re.sub(r"(?<=.)(\([^)]*\)| #\d+)", "", account.descriptions.get(name, name))))
        is_label = _NOT_VARIABLE.fullmatch(label) or name_key(name) in _ROLE_NAMES or label in coordinates
        unit = find_unit(series.unit)
        if is_label and not series.indicator and (unit is None or unit.kind in ("none", "length")):
            del described[name]
            if sheet.cells[name].notna().any():
                account.skip(name, "column", "codes, counters or coordinates")

    qualifiers: dict[str, list[str]] = {}
    for qualifier, name in qualified.items():
        qualifiers.setdefault(name, []).append(qualifier)
    columns = {}
    for name, numbers in read_numbers(sheet, sorted(described, key=sort_key), options.decimal).items():
        for qualifier in qualifiers.get(name, []):
            numbers = _qualify(sheet, qualifier, numbers, account)
        known = described[name].indicator or described[name].unit or name in account.descriptions
        measured = np.count_nonzero(numbers.present if known else ~np.isnan(numbers.values))
        if measured and (known or 4 * np.count_nonzero(numbers.present) >= np.count_nonzero(numbers.stray)):
            _count_strays(sheet, name, numbers, account)
            columns[name] = numbers
        elif numbers.stray.any() or numbers.present.any():
            _refuse_loose_signs(sheet, name)
            account.skip(name, "column", "text, not numbers")
        elif not name.startswith("unnamed"):
            account.skip(name, "column", NO_VALUES)

    if not columns:
        raise no_numbers(sheet)
    # Two columns of one table are two variables, however alike their names.
    alike = Counter((described[name].quantity, described[name].indicator) for name in columns)
    distinct = [
        replace(each, quantity=each.name) if alike[each.quantity, each.indicator] > 1 else each
        for each in map(described.__getitem__, columns)
    ]
    values = np.stack([numbers.values for numbers in columns.values()], axis=1)
    signs = np.stack([numbers.signs for numbers in columns.values()], axis=1)
    return Values(distinct, np.arange(len(distinct), dtype=np.int16)[None], values, signs)


def read_long(sheet: Sheet, roles: Roles, options: Options, account: Account) -> Values:
    read = read_numbers(sheet, [roles[role] for role in ("value", "limit") if role in roles], options.decimal)
    numbers = read[roles["value"]]
    _count_strays(sheet, roles["value"], numbers, account)
    for name in map(str, sheet.cells):
        if name in roles.values():
            continue
        if _QUALIFIERS["column"].fullmatch(" ".join(words(name))):
            numbers = _qualify(sheet, name, numbers, account)
        elif sheet.cells[name].notna().any():
            _refuse_loose_signs(sheet, name)
            account.skip(name, "column", "details beside the values")

    describing = ("variable", "unit", "indicator", "definition", "fraction", "form", "statistic")
    parts = {role: text_column(sheet.cells[roles[role]]) for role in describing if role in roles}
    values = numbers.values
    if "limit" in roles:
        limits = read[roles["limit"]].values
        at_limit = (numbers.signs == BELOW) & ~(values > 0) & (limits > 0)
        values = np.where(at_limit, limits, values)
        if "limit_unit" in roles and "unit" in roles:
            own, other = parts["unit"], text_column(sheet.cells[roles["limit_unit"]])
            codes = np.where(
                at_limit & (other != ""), other.codes.astype(int) + len(own.categories), own.codes
            )
            parts["unit"] = spread([*own.categories, *other.categories], codes)

    which, kinds = _distinct_rows(parts, sheet)
    legend, tidy = _legend(sheet), is_tidy(sheet)
    series = [_describe_row({"variable": roles["value"]} | kind, legend, tidy, account) for kind in kinds]
    nameless = np.array([not each.name for each in series], bool)[which] & numbers.present
    if nameless.any():
        account.leave_out(nameless.sum(), "row", "no variable named", sheet.at(int(nameless.argmax())))
        values, numbers = (
            np.where(nameless, np.nan, values),
            replace(numbers, signs=numbers.signs * ~nameless),
        )
    return Values(series, which[:, None], values[:, None], numbers.signs[:, None])


def _distinct_rows(parts: dict[str, pd.Categorical], sheet: Sheet) -> tuple[np.ndarray, list[dict[str, str]]]:
    """Each row's position among the distinct combinations of `parts`, and those combinations."""
    which, kinds = np.zeros(len(sheet.cells), np.int64), [dict[str, str]()]
    for role, column in parts.items():
        texts = column.categories.tolist()
        which, pairs = pd.factorize(which * len(texts) + column.codes)
        if len(pairs) > MAX_COLUMNS:
            raise InputError(
                f"{sheet.place} has over {MAX_COLUMNS:,} different variables and units, the limit. "
                "Check --variable-column, or remove the variables that you do not need."
            )
        kinds = [kinds[pair // len(texts)] | {role: texts[pair % len(texts)]} for pair in pairs]
    return which.astype(np.int16), kinds


def _legend(sheet: Sheet) -> dict[tuple[str, str], str]:
    """The descriptions that a USGS preamble gives, by parameter code and statistic."""
    lines = (_USGS_LEGEND.match(",".join(row)) for row in sheet.preamble)
    return {(found[2], found[3] or ""): found[4].strip() for found in lines if found}


def _describe(name: str, unit: str, legend: dict[tuple[str, str], str], account: Account) -> Series:
    if not (usgs := _USGS_COLUMN.fullmatch(folded(name))):
        meaning = interpret(name, unit)
        return Series(name, meaning.quantity, meaning.indicator, meaning.unit)
    code, statistic = usgs["code"], usgs["statistic"] or ""
    if description := legend.get((code, statistic), ""):
        account.descriptions[name] = description
    meaning = interpret(description or name, unit, code)
    return Series(name, f"{code} {statistic}", meaning.indicator, meaning.unit)


def _describe_row(
    kind: dict[str, str], legend: dict[tuple[str, str], str], tidy: bool, account: Account
) -> Series:
    name, unit = kind["variable"], kind.get("unit", "")
    if tidy:
        return Series(name, name, kind.get("indicator", ""), unit)
    if form := kind.get("form"):
        unit = f"{unit} {form}" if unit and " as " not in unit else unit
    series = _describe(name, unit, legend, account)
    if kind.get("definition"):
        defined = interpret(kind["definition"], unit)
        series = (
            replace(series, indicator=defined.indicator, unit=defined.unit) if defined.indicator else series
        )
    entry = find_indicator(series.indicator)
    # The total is what a bare name means, and only matter in the water has fractions.
    fraction = [
        word for word in words(kind.get("fraction", "")) if word not in ("recoverable", "recovrble", "none")
    ]
    is_whole = all(FRACTIONS.get(word) == "total" or word in words(name) for word in fraction)
    details = [] if is_whole or (entry and not entry.unit.endswith("g/L")) else [kind["fraction"]]
    details += filter(None, [kind.get("statistic")])
    if not details or not name:
        return series
    indicator = series.indicator
    if entry and not is_whole and entry.unit.endswith("g/L"):
        indicator = interpret(f"{entry.name} {kind['fraction']}").indicator
    return Series(
        ", ".join([name, *details]),
        " ".join([series.quantity, *map(folded, details)]),
        indicator,
        series.unit,
    )


def _qualified_columns(names: list[str]) -> dict[str, str]:
    """The qualifier columns of a wide table, each with the column that it qualifies."""
    by_words = {interpret(name).quantity: name for name in names} | {
        " ".join(words(name)): name for name in names
    }
    qualified = {}
    for name in names:
        parts = words(name)
        bases = [" ".join(parts[:-1])] if parts and _QUALIFIERS["affix"].fullmatch(parts[-1]) else []
        bases += [" ".join(parts[1:])] if parts and _QUALIFIERS["affix"].fullmatch(parts[0]) else []
        bases += [f"p{name[1:]}"] if re.fullmatch(r"[rR]\d{5}", name) else []
        if (
            base := next((by_words[base] for base in bases if base in by_words), name)
        ) != name and not interpret(name).unit:
            qualified[name] = base
    loose = [
        name
        for name in names
        if name not in qualified and _QUALIFIERS["column"].fullmatch(" ".join(words(name)))
    ]
    measured = [
        name for name in names if interpret(name).indicator or interpret(name).unit or folded(name) == "value"
    ]
    return qualified | (dict.fromkeys(loose, measured[0]) if len(measured) == 1 else {})


def _refuse_loose_signs(sheet: Sheet, name: str) -> None:
    signs = sheet.cells[name].isin(["<", ">"]).to_numpy()
    if signs.any():
        raise InputError(
            f"{sheet.at(int(signs.argmax()))}: {name!r} holds < or >, but its name does not say for which values. "
            "Call it after their column, as in NH3-N_flag, or qualifier in a long table."
        )


def _qualify(sheet: Sheet, name: str, numbers: Numbers, account: Account) -> Numbers:
    """Apply a column of remarks: they make a value a bound, or reject it."""
    if not sheet.cells[name].notna().any():
        return numbers
    remarks = text_column(sheet.cells[name])
    below, above, rejected = (
        cells_where(remarks, lambda text, kind=kind: _QUALIFIERS[kind].search(folded(text)))
        for kind in ("below", "above", "rejected")
    )
    if re.search(r"cens|non.?detect", folded(name)):
        below |= cells_where(remarks, lambda text: folded(text) in ("true", "yes", "y", "1"))
    signs = np.where(below, np.int8(BELOW), np.where(above, np.int8(ABOVE), numbers.signs))
    rejected &= numbers.present
    account.leave_out(rejected.sum(), "cell", "flagged as bad or rejected", sheet.at(int(rejected.argmax())))
    unmeasured = ~numbers.present & (signs == 0) & cells_where(remarks, lambda text: folded(text) == "m")
    account.leave_out(unmeasured.sum(), "cell", "remark M and no value", sheet.at(int(unmeasured.argmax())))
    return Numbers(np.where(rejected, np.nan, numbers.values), signs * ~rejected, numbers.stray)


def _count_strays(sheet: Sheet, name: str, numbers: Numbers, account: Account) -> None:
    if numbers.stray.any():
        row = int(numbers.stray.argmax())
        example = f"{str(sheet.cells[name].iloc[row])[:40]!r} in {name}, {sheet.at(row)}"
        account.leave_out(numbers.stray.sum(), "cell", "not a number", example)
