"""Which column of a sheet plays which role."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool

from wqjax.data.vocabulary import folded, interpret
from wqjax.errors import InputError
from wqjax.reading.cells.clocks import TIME_OF_DAY
from wqjax.reading.cells.dates import NUMERIC_DATE
from wqjax.reading.containers.sheets import DATE_LIKE, HEAD_ROWS, NoTable, Row, Sheet, cell_text
from wqjax.reading.formats import FORMATS, ROLES, Options, keys_of, name_key
from wqjax.text import some_of

DETAILS = ("variable", "unit", "indicator", "definition", "fraction", "form", "statistic")
_LONG_ROLES = ("value", *DETAILS, "limit", "limit_unit")
DATE_PARTS = ("year", "month", "week", "day", "minute")
_WORDS = r"(?!nan$|nd$|<).*[^\W\d_e]"

Roles = dict[str, str]


def find_roles(sheet: Sheet, options: Options) -> Roles:
    """The column for each role of `formats.yaml` that the sheet has. Only a long table has `value`."""
    columns_by_key: dict[str, list[str]] = {}
    for column in sheet.cells:
        columns_by_key.setdefault(name_key(str(column)), []).append(str(column))
    named = {role: [name for key in keys for name in columns_by_key.get(key, [])] for role, keys in ROLES.items()}
    roles = _time_roles(sheet, named, options)
    flags = {"station": "station", "variable": "variable_column", "value": "value_column"}
    for role, option in flags.items():
        if wanted := getattr(options, option):
            roles[role] = _column(sheet, wanted, f"--{option.replace('_', '-')}")
    for role in ("station", "zone", "half_day", "sample", "depth", *_LONG_ROLES):
        free = [name for name in named[role] if name not in roles.values() and sheet.cells[name].notna().any()]
        if role == "variable":
            free = [name for name in free if not _mostly(sheet.cells[name], r"[-<>]?\d*([.,]\d+|\d)(?<!\d{5})$")]
        if free and role not in roles:
            roles[role] = free[0]
    roles = _settle_shape(sheet, roles)
    if "station" not in roles and (station := _likely_station(sheet, roles, named["place"])):
        roles["station"] = station
    return roles


def from_preamble(preamble: Sequence[Row], what: str) -> str:
    """The station or zone that a line above the header states, or ""."""
    keys = keys_of(FORMATS["preamble"][what])
    for row in preamble:
        parts = re.split(r"\s*[:=：\t]+\s*", "\t".join(filter(None, map(cell_text, row))), maxsplit=1)
        if len(parts) == 2 and name_key(parts[0]) in keys:
            return parts[1].split("\t")[0]
    return ""


def refuse_second_table(sheet: Sheet, roles: Roles, timeless: Bool[np.ndarray, " row"]) -> None:
    """Refuse a table pasted below the first, if its values would pass for another variable's or station's."""
    above_data = np.flatnonzero(timeless & (np.cumsum(~timeless) < np.count_nonzero(~timeless)))
    rows = sheet.cells.iloc[above_data].set_axis(above_data).drop_duplicates().head(HEAD_ROWS)
    first_station = folded(from_preamble(sheet.preamble, "station"))
    for position, *cells in rows.itertuples(name=None):
        row = [cell_text(cell) for cell in cells]
        changes = []
        if "station" not in roles and folded(station := from_preamble([row], "station")) not in ("", first_station):
            changes.append(f"for station {station!r}")
        if any(name_key(cell) in (*ROLES["time"], *ROLES["year"]) for cell in row):
            pairs = zip(sheet.cells.columns, row, strict=True)
            changes += [f"with {new!r} below {old!r}" for old, new in pairs if _is_another_variable(old, new)]
        if changes:
            raise InputError(
                f"{sheet.at(position)} starts another table, {changes[0]}. Give each table a file or sheet of its own."
            )


def _is_another_variable(old: str, new: str) -> bool:
    was, now = interpret(old), interpret(new)
    return bool(now.indicator) and (now.indicator != was.indicator or len({was.unit, now.unit} - {""}) > 1)


def _column(sheet: Sheet, wanted: str, flag: str) -> str:
    names = list(map(str, sheet.cells))
    if alike := [name for name in names if folded(name) == folded(wanted)]:
        return wanted if wanted in alike else alike[0]
    raise NoTable(f"{sheet.place} has no column {wanted!r}. Give {flag} one of: {some_of(names, 30)}.")


def _some_cells(column: pd.Series) -> list[str]:
    """Distinct cells from all along a column, leaving out those without a letter or digit."""
    starts = range(0, len(column), max(40, len(column) // 8))
    cells = pd.concat([column.iloc[:0], *(column.iloc[start : start + 40] for start in starts)]).dropna()
    cells = cells if len(cells) > 20 else column.dropna().iloc[:200]
    return [text for text in dict.fromkeys(map(cell_text, cells.tolist())) if re.search(r"\w", text)]


def _mostly(column: pd.Series, *patterns: str | re.Pattern[str]) -> bool:
    cells = [folded(cell) for cell in _some_cells(column)]
    return 2 * sum(any(re.match(each, cell) for each in patterns) for cell in cells) >= len(cells) > 0


def _time_roles(sheet: Sheet, named: dict[str, list[str]], options: Options) -> Roles:
    cells, names = sheet.cells, list(map(str, sheet.cells))
    date = None
    if options.time:
        whole = folded(options.time) in map(folded, names)
        date, *clock = [
            _column(sheet, name, "--time") for name in ([options.time] if whole else options.time.split(",", 1))
        ]
        if clock:
            return {"time": date, "clock": clock[0]}
    date = date or next((name for name in named["time"] if _mostly(cells[name], DATE_LIKE, NUMERIC_DATE)), None)
    parts = {role: named[role][0] for role in (*DATE_PARTS, "clock") if named[role]}
    if date is None and {"year", "month", "day"} <= set(parts):
        return parts
    if date is None:
        dated = [name for name in names if _mostly(cells[name], DATE_LIKE)]
        date = next((name for name in dated if _mostly(cells[name], r".*\d\d.*\d\d")), None)
    if date is None and "year" in parts and ("month" in parts or "day" not in parts):
        return parts
    if date is None:
        raise NoTable(
            f"{sheet.place} has no time column among {some_of(names, 12)}. "
            "Add a column of dates such as 2024-01-31, or name yours with --time."
        )
    beside = names[names.index(date) + 1 :][:1]
    clocks = [name for name in named["clock"] if _mostly(cells[name], TIME_OF_DAY, r".*\d:\d\d|0[.,]\d")]
    clocks += [name for name in beside if _mostly(cells[name], r"\d\d?:\d\d")]
    if _mostly(cells[date], r".*[\st](?!00:00(:00)?$)\d\d?:\d\d"):
        clocks = []
    clock_roles = [("clock", name) for name in clocks if name != date][:1]
    return dict([("time", date), *clock_roles, *[("minute", name) for name in named["minute"][:1] if clock_roles]])


def _settle_shape(sheet: Sheet, roles: Roles) -> Roles:
    """Long where a column's cells name the variables; otherwise wide, with a variable in each column."""

    def names_indicators(name: str) -> bool:
        cells = _some_cells(sheet.cells[name])
        return 2 * sum(len(cell) > 1 and bool(interpret(cell).indicator) for cell in cells) > len(cells)

    if "value" in roles and "variable" not in roles:
        worded = [name for name in _unused(sheet, roles) if _mostly(sheet.cells[name], _WORDS)]
        found = next(filter(names_indicators, worded), None)
        found = found or _separating(sheet, roles, worded if "station" in roles else [])
        roles = roles | ({"variable": found} if found else {})
    if "value" in roles and ("variable" in roles or "unit" in roles):
        return roles
    if "variable" in roles and names_indicators(roles["variable"]):
        raise InputError(
            f"{sheet.place} lists variables in {roles['variable']!r}, but has no column called value. "
            "Name the column of values with --value-column."
        )
    has_fractions = "fraction" in roles and _mostly(sheet.cells[roles["fraction"]], _WORDS)
    return {
        role: name for role, name in roles.items() if role not in _LONG_ROLES or (role == "fraction" and has_fractions)
    }


def _likely_station(sheet: Sheet, roles: Roles, places: list[str]) -> str | None:
    """A column with no usual name for a station, which still tells stations apart."""
    cells, others = sheet.cells, _unused(sheet, roles)
    hinted = [name for name in others if re.search(r"station|site|location|站|断面", folded(name))]
    coded = [name for name in others if re.search(r"(id|code|no)\W?$", folded(name))]
    worded = [name for name in others if _mostly(cells[name], _WORDS)]
    if found := _separating(sheet, roles, hinted + places + worded + coded):
        return found
    named = places + [name for name in hinted if name in worded]
    return next((name for name in named if 0 < cells[name].nunique() <= len(cells) / 2), None)


def _unused(sheet: Sheet, roles: Roles) -> list[str]:
    return [name for name in map(str, sheet.cells) if name not in roles.values() and not interpret(name).indicator]


def _separating(sheet: Sheet, roles: Roles, candidates: list[str]) -> str | None:
    """The first column that accounts for the rows which would otherwise be replicates."""
    if not candidates:
        return None
    cells = sheet.cells
    key = [name for role, name in roles.items() if role not in ("value", "limit", "limit_unit")]
    repeats = cells.duplicated(key).sum()
    for name in dict.fromkeys(candidates) if repeats > len(cells) / 4 else ():
        if cells.duplicated([*key, name]).sum() < repeats / 4 and cells[name].nunique() < len(cells):
            return name
    return None
