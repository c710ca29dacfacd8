"""Files, folders and DataFrames into Observations."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wqjax.data.observations import Observations
from wqjax.data.reading_log import NO_READINGS, ReadingLog
from wqjax.data.vocabulary import folded
from wqjax.errors import InputError
from wqjax.reading.cells.dates import AmbiguousDates
from wqjax.reading.containers.sheets import NoTable, Sheet
from wqjax.reading.containers.sources import list_files, read_file, read_frame
from wqjax.reading.formats import DEFINITIONS
from wqjax.reading.instructions import Instructions, ReadingFile
from wqjax.reading.layouts.extraction import Readings, read_sheet
from wqjax.reading.merging.table import merge
from wqjax.text import some_of

Source = str | os.PathLike[str] | pd.DataFrame | pd.Series
_PIECE = 1 << 17


def read(source: Source | Sequence[Source] | Observations, **options: Any) -> pd.DataFrame:
    """The tidy table of `source`: station, time, variable, indicator, value, unit, censored.

    Takes the options of `read_observations`.
    """
    observations = read_observations(source, **options)
    table = observations.table
    table = table.assign(**{str(name): _plain_text(cells) for name, cells in table.select_dtypes("category").items()})
    if instructions := observations.reading_log.instructions:
        table.attrs["reading"] = instructions  # so that a model fitted to the table can keep them
    return table


def read_observations(
    source: Source | Sequence[Source] | Observations,
    *,
    reading: ReadingFile = None,
    beneath: ReadingFile = None,
    quiet: bool = False,
    reading_log: ReadingLog | None = None,
    **options: Any,
) -> Observations:
    """Read wide or long tables, and log what was inferred and left out.

    Args:
        source: A file, a folder, a DataFrame, or a list of them.
        reading: A reading file, or a mapping with its keys.
        beneath: Another, such as a saved model's, for whatever `reading` leaves open.
        quiet: Log nothing.
        reading_log: A log to fill, which outlasts a refusal.
        options: Keys of a reading file, which go over `reading`, such as `station`, `time`, `year` and `time_zone`.
    """
    if isinstance(source, Observations):
        return source
    instructions = Instructions.resolve(
        beneath, reading, {key: value for key, value in options.items() if value is not None}
    )
    sources = list(source) if isinstance(source, Sequence | Iterator) and not isinstance(source, str) else [source]
    if not sources or not all(isinstance(each, str | os.PathLike | pd.DataFrame | pd.Series) for each in sources):
        raise InputError("There is no data to read. Give a file, a folder, a DataFrame or a list of them.")
    reading_log = reading_log or ReadingLog()
    reading_log.instructions = getattr(sources[0], "attrs", {}).get("reading", {}) | instructions.for_any_file()
    reading_log.reading_file = str(reading) if isinstance(reading, str | Path) else ""
    try:
        parts = _read_all(sources, instructions, reading_log)
        if not any(len(part.value) for part in parts):
            raise InputError(
                f"Nothing is left of {', '.join(reading_log.files)}. Left out {'; '.join(reading_log.left_out(5))}."
            )
        observations = merge(parts, instructions.time_zone, reading_log)
    except MemoryError:
        raise InputError("The data does not fit in memory. Read fewer stations or years at a time.") from None
    _note_unused(instructions, reading_log)
    pa.default_memory_pool().release_unused()  # Arrow would otherwise hold the file's size until exit
    if not quiet:
        logging.getLogger("wqjax").info(observations.summary())
    return observations


def _read_all(sources: list[Any], instructions: Instructions, reading_log: ReadingLog) -> list[Readings]:
    parts: list[Readings] = []
    undecided: list[Sheet] = []
    for source in sources:
        before = len(parts) + len(undecided)
        failures: list[NoTable] = []
        for sheet in _sheets(source, instructions, reading_log, failures):
            try:
                told = _for_scores(sheet, instructions) if _holds_scores(sheet) else instructions
                parts.append(read_sheet(sheet, told, reading_log))
            except AmbiguousDates:
                undecided.append(sheet)
            except NoTable as failure:
                failures.append(failure)
                reading_log.skip(sheet.place, "table", NO_READINGS)
        if len(parts) + len(undecided) == before:
            raise (
                failures[0] if failures else InputError(f"{source} holds no table. Give a CSV, Excel or Parquet file.")
            )
    reading_log.refused = {}
    # A file whose days all come before the 13th follows the order of the files read with it.
    orders = {part.dayfirst for part in parts} - {None}
    instructions = instructions.model_copy(update={"dayfirst": orders.pop()}) if len(orders) == 1 else instructions
    return parts + [read_sheet(sheet, instructions, reading_log) for sheet in undecided]


def _sheets(
    source: Any, instructions: Instructions, reading_log: ReadingLog, failures: list[NoTable]
) -> Iterator[Sheet]:
    if isinstance(source, pd.DataFrame | pd.Series):
        reading_log.files.append("a DataFrame")
        yield read_frame(pd.DataFrame(source))
        return
    given = Path(source).expanduser()
    for path in list_files(given, reading_log):
        try:
            sheets = read_file(path, instructions, reading_log)
        except NoTable as failure:
            failures.append(failure)
            reading_log.skip(str(path), "table", NO_READINGS)
            continue
        # An index can be forecast like any variable, if its file is asked for by name.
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


def _for_scores(sheet: Sheet, instructions: Instructions) -> Instructions:
    """The index and its parts are the variables, each within its range. Its times are settled already."""
    names, scores = list(map(str, sheet.cells))[2:], DEFINITIONS["scores"].items()
    indicators = {name: indicator for name in names for form, indicator in scores if re.fullmatch(form, name)}
    if "deciding" in names:
        indicators["index"] = "class-number"
    return Instructions.resolve(
        {"columns": {name: "value" if name in indicators else "ignored" for name in names}},
        {"variables": {name: {"indicator": indicator} for name, indicator in indicators.items()}},
        instructions,
        {"time_zone": None},
    )


def _note_unused(instructions: Instructions, reading_log: ReadingLog) -> None:
    """An entry that fits nothing may be for other files, or may be mistyped."""
    known = set(map(folded, [*reading_log.roles, *reading_log.meanings]))
    entries = [*instructions.columns, *instructions.variables, *instructions.flags]
    if unused := [name for name in dict.fromkeys(entries) if folded(name) not in known]:
        reading_log.note(f"What you said of these changes nothing, as the files lack them: {some_of(unused, 8)}.")


def _plain_text(column: pd.Series) -> pd.Series:
    texts = pa.array(column.cat.categories, pa.large_string())
    # In pieces, which keeps Arrow from growing and copying one large buffer. A constant column repeats one.
    pieces = np.array_split(column.cat.codes.to_numpy(), range(_PIECE, len(column), _PIECE))
    first = texts.take(pieces[0])
    alike = [np.array_equal(piece, pieces[0]) for piece in pieces]
    cells = pa.chunked_array([first if same else texts.take(piece) for piece, same in zip(pieces, alike, strict=True)])
    return pd.Series(cells, column.index, dtype="str")
