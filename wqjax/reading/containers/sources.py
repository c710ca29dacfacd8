"""Paths, archives and DataFrames into sheets."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

import pandas as pd
import pyarrow as pa

from wqjax.data.reading_log import NO_READINGS, ReadingLog
from wqjax.errors import InputError
from wqjax.reading.containers.delimited import read_delimited
from wqjax.reading.containers.sheets import (
    NoTable,
    Sheet,
    cell_text,
    check_cells,
    check_width,
    column_names,
)
from wqjax.reading.containers.workbooks import read_workbook, xls_rows, xlsx_rows
from wqjax.reading.instructions import Instructions
from wqjax.storage.run_folder import own_files

MAX_BYTES = 2 * 2**30
MAX_PARQUET_CELLS = 500_000_000
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".rdb", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".zip"}
_DECOMPRESSORS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    ".gz": (b"\x1f\x8b", gzip.open),
    ".bz2": (b"BZh", bz2.open),
    ".xz": (b"\xfd7zXZ", lzma.open),
    ".zst": (b"\x28\xb5\x2f\xfd", partial(pa.input_stream, compression="zstd")),
}
_ZIP, _PARQUET, _OLD_EXCEL = b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0"


def list_files(path: Path, reading_log: ReadingLog) -> list[Path]:
    """A file itself, or the tables in a folder and its subfolders."""
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path}: no such file or folder. Check the path.")
    tables, of_runs = [], set()
    for folder, subfolders, names in os.walk(path):
        # A run kept beside its data holds tables of forecasts, which are not readings.
        subfolders[:] = sorted(
            name for name in subfolders if name[0] != "." and not Path(folder, name, "run.json").exists()
        )
        of_runs |= {Path(folder, name) for name in own_files(Path(folder))}
        files = [file for name in sorted(names) if (file := Path(folder, name)) not in of_runs]
        tables += [file for file in files if file.is_file() and _is_table(file, reading_log)]
    if not tables:
        raise InputError(f"{path} holds no CSV, TSV, RDB, Excel or Parquet file. Name the files themselves.")
    return tables


def read_file(path: Path, instructions: Instructions, reading_log: ReadingLog) -> list[Sheet]:
    place = str(path)
    _check_size(path.stat().st_size, place)
    with _blaming(place), path.open("rb", buffering=0) as file:
        return list(_read_stream(file, place, _title(path), instructions, reading_log))


def read_frame(frame: pd.DataFrame, place: str = "The DataFrame", title: str = "station") -> Sheet:
    """A DataFrame, whose index counts as columns if it has names or holds times."""
    check_width(frame.shape[1], place)
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) or any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame.columns]
    cells = frame.set_axis(column_names(names), axis=1).reset_index(drop=True)
    for name, column in cells.items():
        if column.dtype == object and pd.api.types.infer_dtype(column).startswith(("mixed", "unknown")):
            cells[name] = column.map(lambda cell: cell if pd.api.types.is_scalar(cell) else str(cell))
    return Sheet(place, title, cells)


def _read_stream(
    file: IO[bytes],
    place: str,
    title: str,
    instructions: Instructions,
    reading_log: ReadingLog,
    in_archive: bool = False,
) -> Iterator[Sheet]:
    content = _unpacked(file, place)
    if content.startswith(_PARQUET):
        yield _read_parquet(content, place, title)
    elif content.startswith(_OLD_EXCEL):
        yield from read_workbook(xls_rows(content), place, title, instructions, reading_log)
    elif not content.startswith(_ZIP):
        yield from read_delimited(content, place, title, instructions, reading_log)
    else:
        archive = zipfile.ZipFile(io.BytesIO(content))
        _check_size(sum(member.file_size for member in archive.infolist()), place)
        if "xl/workbook.xml" in archive.namelist():
            yield from read_workbook(xlsx_rows(content, place), place, title, instructions, reading_log)
            return
        if in_archive:
            raise InputError(f"{place} is an archive inside an archive. Unpack it first.")
        for name in sorted(archive.namelist()):
            if not name.endswith("/") and _is_table(PurePath(name), reading_log):
                try:
                    inner = f"{place}/{name}"
                    yield from _read_stream(
                        archive.open(name), inner, _title(PurePath(name)), instructions, reading_log, True
                    )
                except NoTable:
                    reading_log.skip(inner, "table", NO_READINGS)


def _unpacked(file: IO[bytes], place: str) -> bytes:
    start = file.read(8)
    file.seek(0)
    for magic, decompress in _DECOMPRESSORS.values():
        if start.startswith(magic):
            packed, size = file.read(), 0
            # Measured before it is kept, so that a file which unpacks beyond the limit takes no memory.
            stream = decompress(io.BytesIO(packed))
            while chunk := stream.read(1 << 24):
                size += len(chunk)
                _check_size(size, place)
            return decompress(io.BytesIO(packed)).read()
    return file.read()


def _read_parquet(content: bytes, place: str, title: str) -> Sheet:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
    check_cells(file.metadata.num_rows * file.metadata.num_columns, MAX_PARQUET_CELLS, place)
    return read_frame(file.read().to_pandas(), place, title)


def _without_compression(path: PurePath) -> PurePath:
    return path.with_suffix("") if path.suffix.lower() in _DECOMPRESSORS else path


def _title(path: PurePath) -> str:
    return cell_text(os.fsencode(_without_compression(path).stem).decode(errors="replace"))


def _is_table(path: PurePath, reading_log: ReadingLog) -> bool:
    if path.name.startswith((".", "~$")):
        return False
    if _without_compression(path).suffix.lower() not in TABLE_SUFFIXES:
        reading_log.skip(str(path), "file", "not named as a table")
        return False
    return True


def _check_size(size: int, place: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{place} holds over {MAX_BYTES / 2**30:g} GiB, the limit for one file once unpacked. "
            "Split it, or save it as Parquet."
        )


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    """Name the file when a library fails on it: each has many exceptions of its own for a damaged one."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except ImportError as error:
        raise InputError(f"{place} needs a package that is missing ({error}). Install it, or use CSV.") from None
    except Exception as error:
        raise InputError(f"{place} is damaged or cut short ({error}). Download or export it again.") from error
