"""The tables that a forecast or backtest gives."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

import pandas as pd

from wqjax.storage.files import read_table, write_table


@dataclass(frozen=True, eq=False)
class Tables:
    """Each field is a CSV file of its name, with hyphens. An empty table has no file."""

    @classmethod
    def files(cls) -> dict[str, str]:
        return {each.name: f"{each.name.replace('_', '-')}.csv" for each in fields(cls)}

    @classmethod
    def outputs(cls) -> list[str]:
        return list(cls.files().values())

    def write(self, folder: Path) -> None:
        for name, file in self.files().items():
            if not (table := getattr(self, name)).empty:
                write_table(table, folder / file)

    @classmethod
    def read(cls, folder: Path) -> Self:
        paths = {name: folder / file for name, file in cls.files().items()}
        return cls(**{name: read_table(path) if path.exists() else pd.DataFrame() for name, path in paths.items()})


@dataclass(frozen=True, eq=False)
class Results(Tables):
    """docs/forecasting.md describes each table. Those that do not apply are empty."""

    forecasts: pd.DataFrame
    validation: pd.DataFrame
    history: pd.DataFrame
    suspects: pd.DataFrame
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    risks: pd.DataFrame = field(default_factory=pd.DataFrame)
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics_by_lead: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics_by_station: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics_by_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    warning_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
