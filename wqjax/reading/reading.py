"""Files, folders and DataFrames into Observations."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wqjax.data.observations import Observations
from wqjax.data.reading_log import NO_READINGS, ReadingLog
from wqjax.errors import InputError
from wqjax.reading.cells.dates import AmbiguousDates
from wqjax.reading.containers.sheets import NoTable, Sheet
from wqjax.reading.containers.sources import list_files, read_file, read_frame
from wqjax.reading.formats import Options
from wqjax.reading.layouts.extraction import Readings, read_sheet
from wqjax.reading.merging.table import merge

Source = str | os.PathLike[str] | pd.DataFrame | pd.Series
_PIECE = 1 << 17
_DECIMAL_MARKS = {None: None, "point": ".", ".": ".", "comma": ",", ",": ","}


def read(source: Source | Sequence[Source] | Observations, **options: Any) -> pd.DataFrame:
    """The tidy table of `source`: station, time, variable, indicator, value, unit, censored.

    Takes the options of `read_observations`.
    """
    table = read_observations(source, **options).table
    return table.assign(**{str(name): _plain_text(cells) for name, cells in table.select_dtypes("category").items()})


def read_observations(
    source: Source | Sequence[Source] | Observations,
    *,
    station: str | None = None,
    time: str | None = None,
    year: int | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    variable_column: str | None = None,
    value_column: str | None = None,
    quiet: bool = False,
) -> Observations:
    """Read wide or long tables, and log what was inferred and left out.

    Args:
        source: A file, a folder, a DataFrame, or a list of them.
        station: The column that names the station.
        time: The column of times, or `"DATE,TIME"` for two columns.
        year: The year in which times written without one begin.
        dayfirst: Whether 01/02/2024 is in February.
        decimal: `"point"` or `"comma"`, for a file in which 1,234 could be either.
        encoding: The encoding of text files, such as `"gbk"` or `"cp1251"`.
        variable_column: The column that names the variable in a long table.
        value_column: The column of values in a long table.
        quiet: Log nothing.
    """
    if isinstance(source, Observations):
        return source
    if decimal not in _DECIMAL_MARKS:
        raise InputError(f"decimal={decimal!r} is not a decimal mark. Give 'point' or 'comma'.")
    options = Options(station, time, variable_column, value_column, year, dayfirst, _DECIMAL_MARKS[decimal], encoding)
    sources = list(source) if isinstance(source, Sequence | Iterator) and not isinstance(source, str) else [source]
    if not sources or not all(isinstance(each, str | os.PathLike | pd.DataFrame | pd.Series) for each in sources):
        raise InputError("There is no data to read. Give a file, a folder, a DataFrame or a list of them.")
    reading_log = ReadingLog()
    try:
        parts = _read_all(sources, options, reading_log)
        if not any(len(part.value) for part in parts):
            raise InputError(
                f"Nothing is left of {', '.join(reading_log.files)}. Left out {'; '.join(reading_log.left_out(5))}."
            )
        observations = merge(parts, reading_log)
    except MemoryError:
        raise InputError("The data does not fit in memory. Read fewer stations or years at a time.") from None
    pa.default_memory_pool().release_unused()  # Arrow would otherwise hold the file's size until exit
    if not quiet:
        logging.getLogger("wqjax").info(observations.summary())
    return observations


def _read_all(sources: list[Any], options: Options, reading_log: ReadingLog) -> list[Readings]:
    parts: list[Readings] = []
    undecided: list[Sheet] = []
    for source in sources:
        before = len(parts) + len(undecided)
        failures: list[NoTable] = []
        for sheet in _sheets(source, options, reading_log, failures):
            try:
                parts.append(read_sheet(sheet, options, reading_log))
            except AmbiguousDates:
                undecided.append(sheet)
            except NoTable as failure:
                failures.append(failure)
                reading_log.skip(sheet.place, "table", NO_READINGS)
        if len(parts) + len(undecided) == before:
            raise (
                failures[0] if failures else InputError(f"{source} holds no table. Give a CSV, Excel or Parquet file.")
            )
    # A file whose days all come before the 13th follows the order of the files read with it.
    orders = {part.dayfirst for part in parts} - {None}
    options = replace(options, dayfirst=orders.pop()) if len(orders) == 1 else options
    return parts + [read_sheet(sheet, options, reading_log) for sheet in undecided]


def _sheets(source: Any, options: Options, reading_log: ReadingLog, failures: list[NoTable]) -> Iterator[Sheet]:
    if isinstance(source, pd.DataFrame | pd.Series):
        reading_log.files.append("a DataFrame")
        yield read_frame(pd.DataFrame(source))
        return
    given = Path(source).expanduser()
    for path in list_files(given, reading_log):
        try:
            sheets = read_file(path, options, reading_log)
        except NoTable as failure:
            failures.append(failure)
            reading_log.skip(str(path), "table", NO_READINGS)
            continue
        # Sub-indices can be forecast like any variable, if their file is asked for by name.
        if len(sheets) == 1 and (_holds_forecasts(sheets[0]) or (path != given and _holds_scores(sheets[0]))):
            failures.append(NoTable(f"{path} holds wqjax's results, not readings. Give the files that they came from."))
            reading_log.skip(str(path), "file", "wqjax's results, not readings")
        else:
            reading_log.files.append(str(path))
            yield from sheets


def _holds_forecasts(sheet: Sheet) -> bool:
    return list(sheet.cells)[:5] == ["station", "origin", "time", "variable", "forecast"]


def _holds_scores(sheet: Sheet) -> bool:
    """Whether `wqjax index` wrote this, or `wqjax predict` with an estimator of the index."""
    names = list(sheet.cells)
    return names[:4] == ["station", "time", "index", "class"] and names[-1] in ("reason", "note", "missing")


def _plain_text(column: pd.Series) -> pd.Series:
    texts = pa.array(column.cat.categories, pa.large_string())
    # In pieces, which keeps Arrow from growing and copying one large buffer. A constant column repeats one.
    pieces = np.array_split(column.cat.codes.to_numpy(), range(_PIECE, len(column), _PIECE))
    first = texts.take(pieces[0])
    alike = [np.array_equal(piece, pieces[0]) for piece in pieces]
    cells = pa.chunked_array([first if same else texts.take(piece) for piece, same in zip(pieces, alike, strict=True)])
    return pd.Series(cells, column.index, dtype="str")
