"""Facts about stations that do not change, such as basin and latitude."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data.observations import without_depth
from wqjax.data.reading_log import ReadingLog
from wqjax.errors import InputError
from wqjax.reading.cells.numbers import read_numbers
from wqjax.reading.containers.sheets import text_column
from wqjax.reading.containers.sources import list_files, read_file, read_frame
from wqjax.reading.formats import ROLES, name_key
from wqjax.reading.instructions import Instructions

MOST_GROUPS = 30
# Columns that name other stations, with semicolons between them.
UPSTREAM, DOWNSTREAM = NEIGHBOURS = "upstream", "downstream"


class _StationTable(Instructions):
    timeless = True


def read_static(source: str | Path | pd.DataFrame | None, upstream: str | Path | None = None) -> pd.DataFrame:
    """A table indexed by station, with numbers as floats, and blanks as NaN or "". `upstream` adds its neighbours."""
    if upstream is not None:
        stated = read_static(upstream).filter(NEIGHBOURS)
        if stated.columns.empty:
            raise InputError(f"{upstream} needs a column of stations, and one named {UPSTREAM} or {DOWNSTREAM}.")
        return stated.combine_first(read_static(source))
    if source is None:
        return pd.DataFrame()
    if isinstance(source, pd.DataFrame):
        sheet = read_frame(source)
    else:
        sheet = read_file(list_files(Path(source), ReadingLog())[0], _StationTable(), ReadingLog())[0]
    names = list(sheet.cells.columns)
    key = next((name for name in names if name_key(name) in ROLES["station"]), names[0])
    table = pd.DataFrame({name: np.asarray(text_column(sheet.cells[name])) for name in names})
    neighbours = {
        name: role
        for name in names
        for role in NEIGHBOURS
        if name != key and name_key(name) in (role, name_key(f"{role} station"))
    }
    for name, numbers in read_numbers(sheet, [name for name in names if name not in (key, *neighbours)], None).items():
        if np.isfinite(numbers.values).sum() > (table[name] != "").sum() / 2:
            table[name] = numbers.values
    for column, role in neighbours.items():  # a confluence may take a row for each branch
        table[role] = table.pop(column).groupby(table[key]).transform(";".join)
    table = table[table[key] != ""].drop_duplicates().set_index(key).rename_axis("station")
    if table.index.has_duplicates:
        twice = table.index[table.index.duplicated()][0]
        raise InputError(f"{sheet.place} has different rows for station {twice}. Keep one row for each station.")
    return table


def facts_of(static: pd.DataFrame, stations: Iterable[str]) -> pd.DataFrame:
    """The rows of the stations that have one. A series such as `Lake (12 m)` falls back on the row of `Lake`."""
    rows = {name: name if name in static.index else without_depth(name) for name in stations}
    rows = {name: row for name, row in rows.items() if row in static.index}
    return static.loc[list(rows.values())].set_axis(pd.Index(list(rows), name="station"))


def upstream_pairs(static: pd.DataFrame, stations: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each of `stations` with each that the table puts directly above it."""
    pairs, present = [], set(stations)
    for role, column in static.filter(NEIGHBOURS).items():
        for station, cell in column.dropna().items():
            others = [name.strip() for name in cell.split(";") if name.strip()]
            pairs += [(str(station), other) if role == UPSTREAM else (other, str(station)) for other in others]
    found = [pair for pair in dict.fromkeys(pairs) if present.issuperset(pair) and pair[0] != pair[1]]
    if pairs and not found and len(stations) > 1:
        raise InputError(
            f"No {UPSTREAM} or {DOWNSTREAM} pair, such as {' and '.join(pairs[0])}, names two of the data's stations. "
            f"Spell them as the data does, as in {stations[0]}."
        )
    return found


def group_columns(static: pd.DataFrame) -> list[str]:
    """The text columns that sort stations into a few groups."""
    texts = static.drop(columns=list(NEIGHBOURS), errors="ignore").select_dtypes(exclude="number")
    return [str(name) for name in texts if texts[name].nunique() <= min(MOST_GROUPS, len(texts) - 1)]


@dataclass(frozen=True)
class StaticFeatures:
    """Standardised numbers with a flag for blanks, and a flag for each group, as learned on some stations."""

    numbers: dict[str, tuple[float, float]]
    groups: dict[str, list[str]]

    @classmethod
    def fit(cls, static: pd.DataFrame, stations: tuple[str, ...]) -> "StaticFeatures":
        known = facts_of(static, stations)
        if len(static.columns) and not len(known):
            raise InputError(
                f"The static table names none of the data's stations, such as {stations[0]}. "
                "Put the same station codes in its first column."
            )
        varying = known.loc[:, known.nunique() > 1]
        numbers = varying.select_dtypes("number")
        return cls(
            {str(name): (float(column.mean()), float(column.std())) for name, column in numbers.items()},
            {name: sorted(set(varying[name]) - {""}) for name in group_columns(varying)},
        )

    def encode(self, static: pd.DataFrame, stations: tuple[str, ...]) -> Float[np.ndarray, "station feature"]:
        table = facts_of(static, stations).reindex(index=list(stations), columns=[*self.numbers, *self.groups])
        columns = []
        for name, (mean, deviation) in self.numbers.items():
            standard = (pd.to_numeric(table[name], errors="coerce") - mean) / deviation
            columns += [standard.fillna(0).clip(-4, 4), standard.isna()]
        columns += [table[name] == group for name, groups in self.groups.items() for group in groups]
        return np.array(columns, np.float32).reshape(len(columns), len(stations)).T
