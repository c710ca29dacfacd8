"""Excel workbooks into sheets."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import pandas as pd

from wqjax.data.reading_log import NO_READINGS, ReadingLog
from wqjax.reading.containers.sheets import (
    HEAD_ROWS,
    Row,
    Sheet,
    cell_text,
    check_cells,
    check_width,
    column_names,
    find_header,
    frame_of,
)
from wqjax.reading.instructions import Instructions

MAX_CELLS = 50_000_000


def read_workbook(
    sheets: dict[str, list[Row]], place: str, title: str, instructions: Instructions, reading_log: ReadingLog
) -> Iterator[Sheet]:
    headers = {name: find_header(rows[: 10 * HEAD_ROWS], instructions) for name, rows in sheets.items() if rows}
    several = sum(bool(header and header.likelihood[0]) for header in headers.values()) > 1
    for name, header in headers.items():
        where = f"{place}, sheet {name}"
        if header is None:
            reading_log.skip(where, "table", NO_READINGS)
            continue
        rows = sheets[name]
        width = max(len(row) for row in rows if any(row))
        check_width(width, where)
        check_cells(width * len(rows), MAX_CELLS, where)
        header.names[:] = column_names([*header.names, *[""] * width][:width])
        cells = frame_of(rows[header.first_data_row :], header, where)
        yield header.sheet(where, name if several else title, cells, rows)


def xlsx_rows(content: bytes, place: str) -> dict[str, list[Row]]:
    import openpyxl

    sheets: dict[str, list[Row]] = {}
    cells = 0
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
        for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
            sheets[sheet.title] = []
            for row in sheet.iter_rows(values_only=True):
                cells += len(row) + 1
                check_cells(cells, MAX_CELLS, place)
                sheets[sheet.title].append([_excel_text(cell) for cell in row])
    return sheets


def xls_rows(content: bytes) -> dict[str, list[Row]]:
    frames = pd.read_excel(io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="calamine")
    return {
        str(name): [[_excel_text(cell) for cell in row] for row in frame.itertuples(index=False)]
        for name, frame in frames.items()
    }


def _excel_text(cell: Any) -> str:
    # An exponent marks a stored 1.234 as a number, whatever decimal mark the cells typed as text use.
    three_decimals = isinstance(cell, float) and f"{cell:.3f}" == str(cell)
    return f"{cell}e0" if three_decimals else cell_text(cell)
