"""Atomic writes, and tables that are safe to open in a spreadsheet."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

# The start of the name of a file or folder that is still being written.
DRAFT = ".wqjax-draft"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
TEXT_COLUMNS: tuple[str, ...] = (
    "station",
    "variable",
    "group",
    "source",
    "study",
    "model",
    "settings",
    "added",
    "without",
)
TEXT_COLUMNS += ("task", "against", "trial", "tier_name", "unit", "previous", "change")
TIME_COLUMNS = ("origin", "time", "likely_from", "first_reading", "last_reading", "until", "since", "trained_until")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft file that takes the place of `path` only once it is complete."""
    draft = path.with_name(f"{DRAFT}-{os.getpid()}-{path.name}")
    with explaining_failure(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def explaining_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        shown = Path(*(part for part in path.parts if not part.startswith(DRAFT)))
        cure = "Check the path, its permissions and the disk space, then run the same command."
        raise OSError(f"Could not write {shown}: {error.strerror or error}. {cure}") from error


def file_ids(sources: Iterable[Any]) -> set[tuple[int, int]]:
    """What identifies each file under any of its names. Sources that are not files are passed over."""
    paths = (Path(each) for each in sources if isinstance(each, str | Path))
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in paths if path.is_file())}


def write_text(text: str, path: Path) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(content: Any, path: Path) -> None:
    write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", path)


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write CSV with ISO 8601 times, and with an apostrophe before text that would run as a formula."""
    cells = pd.DataFrame({_inert(str(name)): _spelled_out(column) for name, column in table.items()})
    with atomic(path) as draft:
        cells.to_csv(draft, index=False, lineterminator="\n")


def read_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote."""
    table = pd.read_csv(path, dtype=dict.fromkeys(TEXT_COLUMNS, "str"), keep_default_na=False, na_values=[""])
    times = {name: pd.to_datetime(table[name], format="ISO8601") for name in TIME_COLUMNS if name in table}
    marked = f"^'(?=[{re.escape(''.join(FORMULA_STARTS))}])"
    texts = {name: table[name].fillna("").str.replace(marked, "", regex=True) for name in TEXT_COLUMNS if name in table}
    return table.assign(**times, **texts)


def _inert(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text


def _spelled_out(column: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(column):
        return column
    distinct = column.astype("category")
    if pd.api.types.is_datetime64_any_dtype(column):
        return distinct.map(pd.Timestamp.isoformat, na_action="ignore")
    return distinct.map(lambda cell: _inert(cell) if isinstance(cell, str) else cell, na_action="ignore")
