"""A table as it stands in a file: the lines above its header, its column names and its cells."""

import datetime
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from wqjax.data.vocabulary import find_unit, interpret
from wqjax.errors import InputError
from wqjax.reading.containers.blocks import stack_blocks
from wqjax.reading.formats import FORMATS, MONTH, ROLES, keys_of, name_key
from wqjax.reading.instructions import Instructions

MAX_COLUMNS = 10_000
HEAD_ROWS = 300
DATE_LIKE = re.compile(
    r"(?i)\s*(?:\w{3,9},?\s)?(?:\d{1,4}\s?[-/年月]\s?\d{1,2}(?!\d?[a-su-z])|\d{1,4}\.\s?\d{1,2}\.(?:\s?\d|\s|$)"
    r"|\d{8}[T ]\d"
    r"|(?:\d{1,4}\w{0,2}[-\s/.]*)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-\s/.,]*\d"
    rf"|\d\d?[-\s/.]+(?:de\s)?{MONTH}[^\W\d]{{0,7}}[-\s/.]+(?:de\s)?\d\d)"
)
_NUMBER_LIKE = re.compile(r"\s*[<>]?[-+]?[\d.,:]+(e[-+]?\d+)?\s*")
_PERIOD = re.compile(r"\s*(19|20)\d\d(\.(0[1-9]|1[012]))?\s*")
_ROLE_NAMES = {key for keys in ROLES.values() for key in keys}
_DATA_ROWS_TO_SEE = 40

Row = Sequence[str]


class NoTable(InputError):
    """A file or sheet without readings. Among others in a folder or workbook it is skipped, and named."""


@dataclass(frozen=True)
class Sheet:
    """`cells` is indexed by row number, as a spreadsheet would show it. `title` names a lone station."""

    place: str
    title: str
    cells: pd.DataFrame
    preamble: Sequence[Row] = ()
    units: dict[str, str] = field(default_factory=dict)
    delimiter: str = ""

    def at(self, position: int) -> str:
        return f"{self.place}, row {self.cells.index[position]}"


@dataclass(frozen=True, order=True)
class Header:
    """Where the column names are among a file's first rows. Of two, the greater is the likelier."""

    likelihood: tuple[bool, int, int]
    row: int = field(compare=False)
    first_data_row: int = field(compare=False)
    names: list[str] = field(compare=False)
    units: dict[str, str] = field(compare=False)
    # Where times or stations run across: each column's own, if it has one, and its name.
    across: list[tuple[str, str]] = field(compare=False, default_factory=list)
    across_role: str = field(compare=False, default="time")

    def sheet(self, place: str, title: str, cells: pd.DataFrame, rows: Sequence[Row], delimiter: str = "") -> Sheet:
        cells = stack_blocks(cells, self.across, self.across_role) if self.across else cells
        preamble, units = rows[: self.row], self.units
        if variable := from_preamble(preamble, "variable"):
            for name in [name for name in cells if name_key(str(name)) == "value" and variable not in cells][:1]:
                cells = cells.rename(columns={name: variable})
                units = units | {variable: units.get(str(name)) or from_preamble(preamble, "unit")}
        return Sheet(place, title, cells, preamble, units, delimiter)


def find_header(rows: Sequence[Row], instructions: Instructions) -> Header | None:
    """The row that names a time column and the most other known columns, or else holds the most words."""
    if instructions.header_row is not None or instructions.column_names:
        return _told_header(rows, instructions)
    told = [instructions.time or "time", *(name for name, role in instructions.columns.items() if role == "time")]
    time_names = {*ROLES["time"], *ROLES["year"], *map(name_key, told)}
    if instructions.timeless:
        time_names = set(ROLES["station"])
    best, position, data_rows = (False, 0, 0), None, 0
    for number, row in enumerate(rows):
        filled = [cell for cell in row[: MAX_COLUMNS + 1] if cell.strip()]
        labels = [cell[:200] for cell in filled if not _NUMBER_LIKE.fullmatch(cell)]
        names_time = any(name_key(label) in time_names for label in labels)
        if not names_time and (any(map(DATE_LIKE.match, labels)) or len(labels) < len(filled) / 2):
            data_rows += not filled[0].startswith("#")
        elif len(row) > 1 and labels:
            known = sum(name_key(cell) in _ROLE_NAMES or bool(interpret(cell).indicator) for cell in labels[:100])
            # "Date,2024-01-31" above the table names a time, but is no header.
            names_time &= len(filled) > 1 and not DATE_LIKE.match(filled[1])
            if (likelihood := (names_time, known, len(labels))) > best:
                best, position = likelihood, number
        if data_rows > _DATA_ROWS_TO_SEE:
            break
    if not best[0] and not instructions.timeless and (across := _dates_across(rows)):
        return across
    if position is None:
        return None
    header = _header_at(rows, position, best, instructions)
    return _stations_across(rows, header) or header


def _told_header(rows: Sequence[Row], instructions: Instructions) -> Header | None:
    position = (instructions.header_row or 0) - 1
    if position >= len(rows) or not rows:
        return None
    likelihood = (True, 0, len(rows[max(position, 0)]))
    header = Header(likelihood, 0, 0, [], {}) if position < 0 else _header_at(rows, position, likelihood, instructions)
    header.names[:] = column_names(instructions.column_names) or header.names or column_names([""] * likelihood[2])
    return header


def _dates_across(rows: Sequence[Row]) -> Header | None:
    """A header whose later columns are dates, perhaps with a row of variables below it."""
    for number, row in enumerate(rows[:_DATA_ROWS_TO_SEE]):
        is_date = [bool(_PERIOD.fullmatch(cell) or DATE_LIKE.match(cell)) for cell in row]
        below = rows[number + 1 : number + 4]
        if sum(is_date) < 2 or is_date[0] or not below or any(DATE_LIKE.match(cell) for each in below for cell in each):
            continue
        first = is_date.index(True)
        if any(cell.strip() and not dated for cell, dated in zip(row[first:], is_date[first:], strict=True)):
            continue
        has_names = any(cell.strip() for cell in below[0][first:]) and not any(
            map(_NUMBER_LIKE.fullmatch, below[0][first:])
        )
        dates = [cell.strip().replace(".", "-") if _PERIOD.fullmatch(cell) else cell.strip() for cell in row[first:]]
        names = [*row[:first], *["value"] * len(dates)]
        if has_names:  # a date above several variables may be written once, in a merged cell
            names = [lower or upper for upper, lower in itertools.zip_longest(row[:first], below[0], fillvalue="")]
            dates += [""] * (len(names) - first - len(dates))
        dates = pd.Series([date or None for date in dates]).ffill().tolist()
        across = list(zip([""] * first + dates, (cell_text(name) or "unnamed" for name in names), strict=False))
        return Header((True, 0, len(names)), number, number + 1 + has_names, column_names(names), {}, across)
    return None


def _stations_across(rows: Sequence[Row], header: Header) -> Header | None:
    """A header of two rows, in which each station is named above the same variables."""
    for top in range(max(header.row - 1, 0), min(header.row + 1, header.first_data_row - 1)):
        pairs = [tuple(map(cell_text, pair)) for pair in itertools.zip_longest(*rows[top : top + 2], fillvalue="")]
        counts = Counter(name for _, name in pairs if name)
        repeated = [name for name, count in counts.items() if count > 1]
        if not any(interpret(name).indicator for name in repeated):
            continue
        first = min(position for position, (_, name) in enumerate(pairs) if name in repeated)
        # A station above several variables may be written once, in a merged cell.
        stations = pd.Series([above or None for above, _ in pairs[first:]]).ffill().fillna("").tolist()
        blocks = list(zip(stations, (name for _, name in pairs[first:]), strict=True))
        units = {(name, header.units.get(own, "")) for own, (_, name) in zip(header.names, pairs, strict=False)}
        is_regular = len(set(blocks)) == len(blocks) < 2 * sum(map(counts.__getitem__, repeated))
        is_regular &= all(name in repeated for station, name in blocks if station == blocks[0][0])
        are_places = all(
            station and not find_unit(station) and not interpret(station).indicator for station, _ in blocks
        )
        if is_regular and are_places and len(units) == len(dict(units)):
            across = [("", name or above or "unnamed") for above, name in pairs[:first]] + blocks
            return replace(header, row=top, units=dict(units), across=across, across_role="station")
    return None


def _header_at(rows: Sequence[Row], position: int, best: tuple[bool, int, int], instructions: Instructions) -> Header:
    """The header on a row, with the units that may be in the rows below it."""
    names, units, end = column_names(rows[position]), {}, position + 1
    for row in [] if instructions.timeless else rows[end : end + 3]:
        if any(_NUMBER_LIKE.fullmatch(cell) or DATE_LIKE.match(cell) for cell in row):
            break
        cells = [cell.strip(" ()[]") for cell in row]
        if any(unit and unit.spelling for unit in map(find_unit, cells)):
            units = {name: cell for name, cell in zip(names, cells, strict=False) if cell.strip("-")}
        end += 1
    return Header(best, position, end, names, units)


def from_preamble(preamble: Sequence[Row], what: str) -> str:
    """The station, zone, variable or unit that a line above the header states, or ""."""
    keys = keys_of(FORMATS["preamble"][what])
    for row in preamble:
        parts = re.split(r"\s*[:=：\t]+\s*", "\t".join(filter(None, map(cell_text, row))), maxsplit=1)
        if len(parts) == 2 and name_key(parts[0]) in keys:
            return parts[1].split("\t")[0]
    return ""


def column_names(header: Iterable[Any]) -> list[str]:
    """Distinct, tidy names. A repeated one is numbered, and a blank one is called `unnamed`."""
    seen: Counter[str] = Counter()
    names = []
    for cell in header:
        name = base = cell_text(cell) or "unnamed"
        while seen[name]:
            seen[base] += 1
            name = f"{base} #{seen[base]}"
        seen[name] += 1
        names.append(name)
    return names


def check_width(columns: int, place: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{place} has more columns than the limit of {MAX_COLUMNS:,}. "
            "Use a row for each station and time, or remove the columns that you do not need."
        )


def frame_of(rows: Iterable[Row], header: Header, place: str) -> pd.DataFrame:
    """The rows below a header as a table. Cells that a row lacks at its end are blank."""
    width = len(header.names)
    numbers, kept = [], []
    for number, row in enumerate(rows, header.first_data_row + 1):
        if not any(row) or (len(row) != width and row[0].startswith("#")):
            continue
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"{place}, row {number} has {len(row)} cells, but the header has {width}. "
                "Put quotes around cells that hold the separator, "
                "or list every column as column_names in a reading file."
            )
        numbers.append(number)
        kept.append([cell or None for cell in row[:width]] + [None] * (width - len(row)))
    return pd.DataFrame(kept, index=numbers, columns=header.names, dtype="str")


def cell_text(cell: Any) -> str:
    """A cell as text, without stray spaces or the apostrophe that keeps a spreadsheet from running it."""
    if not isinstance(cell, str):
        if cell is None or cell is pd.NaT or cell is pd.NA or (isinstance(cell, float) and np.isnan(cell)):
            return ""
        if isinstance(cell, datetime.timedelta):
            cell = datetime.timedelta(seconds=round(cell.total_seconds()))
        return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    text = " ".join(unicodedata.normalize("NFC", cell).replace("\0", "").replace("\ufeff", "").split())
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def text_column(column: pd.Series) -> pd.Categorical:
    """A column as text, "" where blank. Each distinct cell is looked at once."""
    codes, cells = pd.factorize(column)
    return spread([cell_text(cell) for cell in cells.tolist()] + [""], codes)


def spread(texts: Sequence[str], codes: Int[np.ndarray, " row"]) -> pd.Categorical:
    """`texts[codes]`, with sorted categories and without a string for each row."""
    distinct = pd.Categorical(pd.array(texts, dtype="str"))
    spread_out = distinct.codes[codes] if len(distinct.categories) > 1 else np.zeros(len(codes), np.int8)
    return pd.Categorical.from_codes(spread_out, dtype=distinct.dtype, validate=False)


def either(choice: Bool[np.ndarray, " row"], chosen: pd.Categorical, otherwise: pd.Categorical) -> pd.Categorical:
    codes = np.where(choice, chosen.codes, otherwise.codes.astype(int) + len(chosen.categories))
    return spread([*chosen.categories, *otherwise.categories], codes)


def cells_where(column: pd.Categorical, test: Callable[[str], object]) -> Bool[np.ndarray, " row"]:
    """For each row, whether `test` holds for its text."""
    return np.array([bool(test(text)) for text in column.categories.tolist()], bool)[column.codes]


def check_cells(cells: int, limit: int, place: str) -> None:
    if cells > limit:
        raise InputError(f"{place} has over {limit:,} cells, the limit for such a file. Split it.")
