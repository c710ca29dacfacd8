"""A run's tables, as a dataclass and as files."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import pandas as pd

from wqjax.errors import InputError
from wqjax.storage.files import read_table, write_table
from wqjax.storage.manifest import Manifest


@dataclass(frozen=True, eq=False)
class Tables:
    """Each DataFrame field is a CSV file of its name, with hyphens. An empty table has no file."""

    @classmethod
    def files(cls) -> dict[str, str]:
        return {each.name: f"{each.name.replace('_', '-')}.csv" for each in fields(cls) if each.type is pd.DataFrame}

    @classmethod
    def outputs(cls) -> list[str]:
        return list(cls.files().values())

    def written(self) -> list[str]:
        return [file for name, file in self.files().items() if not getattr(self, name).empty]

    def write(self, folder: Path) -> None:
        for name, file in self.files().items():
            if not (table := getattr(self, name)).empty:
                write_table(table, folder / file)

    @classmethod
    def read(cls, folder: Path, **others: Any) -> Self:
        """`others` are the fields that are not tables. Of a run, only the tables that it wrote are read."""
        written = [file for file in cls.files().values() if (folder / file).exists()]
        if manifest := Manifest.find(folder):
            written = [file for file in cls.files().values() if file in manifest.files]
            if damaged := {*manifest.lost(folder), *manifest.edited(folder)}.intersection(written):
                raise _damage(folder / min(damaged))
        tables = {name: _read(folder / file) for name, file in cls.files().items() if file in written}
        return cls(**{name: tables.get(name, pd.DataFrame()) for name in cls.files()}, **others)


def _read(path: Path) -> pd.DataFrame:
    try:
        return read_table(path)
    except ValueError as error:
        raise _damage(path) from error


def _damage(path: Path) -> InputError:
    return InputError(
        f"{path} has been lost, damaged or edited since the run wrote it. "
        "Run the command that made it again with --overwrite."
    )
