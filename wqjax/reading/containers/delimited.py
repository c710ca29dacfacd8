"""Delimited text into sheets."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from wqjax.data.reading_log import ReadingLog
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import HEAD_ROWS, Header, NoTable, Row, Sheet, check_width, find_header, frame_of
from wqjax.reading.instructions import Instructions

ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030", "cp949", "cp932")
DELIMITERS = ",;\t|"
_HEAD_BYTES = 2_000_000
_ALIGNED_ROW = re.compile(r" *[^,;\t|]+?( +[-+<>]?[\d.]+){2,}\s*")
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
# A USGS file of several sites has a table for each, every one with comments, a header and a row of widths.
_RDB_WIDTHS = re.compile(rb"\n\d+[sdn]\t[\dsdn\t]+\r*\n")
_RDB_NEXT_TABLE = re.compile(rb"^[^#\r\n].*\n(?=#)", re.MULTILINE)


def read_delimited(
    content: bytes, place: str, title: str, instructions: Instructions, reading_log: ReadingLog
) -> Iterator[Sheet]:
    text = _as_utf8(content, place, instructions.encoding, reading_log)
    if re.match(rb"\s*(\{|\[\s*[\[{]|<[!?a-zA-Z])", text):
        raise NoTable(f"{place} is JSON, HTML or XML, not a table. Export it as CSV, Excel or Parquet.")
    if not _RDB_WIDTHS.search(text, 0, _HEAD_BYTES):
        yield _read_table(text, place, title, instructions)
        return
    text = text.replace(b"\r", b"").replace(b'"', b"'")
    ends = [0, *(found.end() for found in _RDB_NEXT_TABLE.finditer(text)), len(text)]
    tables = [text[start:end] for start, end in itertools.pairwise(ends) if _RDB_WIDTHS.search(text, start, end)]
    for number, table in enumerate(tables, 1):
        yield _read_table(table, place + f", table {number}" * (len(tables) > 1), title, instructions)


def _as_utf8(content: bytes, place: str, encoding: str | None, reading_log: ReadingLog) -> bytes:
    # The one accent of a file may be on its last line.
    telling = _HEAD_BYTES // 20 if content.isascii() else len(content)
    encoding = encoding or chardet.detect(content, max_bytes=telling, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise NoTable(f"{place} is a binary file, not a table. Give a CSV, TSV, Excel or Parquet file.")
    if encoding in ("ascii", "utf-8"):
        return content
    if not encoding.lower().startswith("utf"):
        reading_log.note(f"Text read as {encoding}. If names look wrong, give --encoding.")
    try:
        return content.decode(encoding).encode()
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{place} cannot be read as {encoding} ({error}). Give the right --encoding.") from None


def _read_table(text: bytes, place: str, title: str, instructions: Instructions) -> Sheet:
    lines = _first_lines(text)
    # A lone quote in a comment would swallow the header.
    unquoted = [line.replace('"', "") if line.startswith("# ") else line for line in lines]
    candidates = []
    for delimiter in filter("".join(unquoted).__contains__, DELIMITERS):
        rows, line_ends = _first_rows(unquoted, delimiter)
        if header := find_header(rows, instructions):
            candidates.append((header, rows, line_ends, delimiter))
    is_aligned = sum(len(line) < 1000 and bool(_ALIGNED_ROW.fullmatch(line)) for line in lines[-20:]) > 1
    if is_aligned and not any(header.likelihood[0] for header, *_ in candidates):
        return _read_aligned(text, place, title, instructions)
    if not candidates:
        problem = "has no header row that names its columns" if text.strip() else "is empty"
        raise NoTable(
            f"{place} {problem}. Give a table with columns such as station,time,DO, "
            "or give header_row or column_names in a reading file."
        )
    header, rows, line_ends, delimiter = max(candidates, key=lambda candidate: candidate[0])
    check_width(len(header.names), place)
    start = len("".join(lines[: [0, *line_ends][header.first_data_row]]).encode())
    cells = _read_even_rows(text, start, delimiter, header)
    if cells is None:
        cells = frame_of(_uneven_rows(text[start:].decode(), delimiter, header, place), header, place)
    return header.sheet(place, title, cells, rows, delimiter)


def _read_aligned(text: bytes, place: str, title: str, instructions: Instructions) -> Sheet:
    """Columns lined up with spaces. A blank cell would shift the rest, so every row must be whole."""
    lines = text.decode(errors="replace").splitlines()
    for gap in (r"\s{2,}", r"\s+"):
        rows = [re.split(gap, line.strip()) for line in lines]
        header = find_header(rows[:HEAD_ROWS], instructions)
        if header and all(len(row) == len(header.names) for row in rows[header.row + 1 :] if any(row)):
            return header.sheet(place, title, frame_of(rows[header.first_data_row :], header, place), rows)
    raise NoTable(
        f"{place} is a printed log: its columns are lined up with spaces, and some lines, such as a date on a line "
        "of its own, do not fill them. Export it as CSV, with the date in every row."
    )


def _first_lines(text: bytes) -> list[str]:
    """As far as a header may be from the top. Comments, which can run to thousands, do not count."""
    lines, others = [], 0
    for found in _LINE.finditer(text, 0, _HEAD_BYTES):
        lines.append(found[0].decode(errors="ignore"))
        others += not lines[-1].startswith(("#", "\r", "\n"))
        if others > HEAD_ROWS:
            break
    return lines


def _first_rows(lines: list[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """The rows, and the number of the line on which each ends."""
    rows: list[Row] = []
    line_ends = []
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            rows.append(row)
            line_ends.append(reader.line_num)
    except csv.Error:
        pass  # the wrong delimiter, or damage that reading the whole table will report
    return rows, line_ends


def _read_even_rows(text: bytes, start: int, delimiter: str, header: Header) -> pd.DataFrame | None:
    """The cells, by Arrow's fast parser; None if rows differ in length or quotes need more care."""
    quoted = text.find(b'"', start) >= 0
    if quoted and (text.count(b'"', start) % 2 or text.find(f'{delimiter} "'.encode(), start) >= 0):
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text).slice(start)),
            pyarrow.csv.ReadOptions(column_names=header.names, block_size=1 << 23),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(header.names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas().set_axis(pd.RangeIndex(len(table)) + header.first_data_row + 1)


def _uneven_rows(text: str, delimiter: str, header: Header, place: str) -> Iterator[Row]:
    # The last line is a row of its own unless an open quote has swallowed it.
    lines = itertools.chain(io.StringIO(text, newline=""), ["\n", "end"])
    number, last = header.first_data_row, None
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True):
            if last is not None:
                number += 1
                yield last
            last = row
    except csv.Error:
        number += last is not None
    if last != ["end"]:
        raise InputError(f"{place}, row {number + 1} opens a quote that never closes. Remove or close it.")
