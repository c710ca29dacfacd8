"""One sheet into readings: a station and a time for each row, and the values found in it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Float64, Int, Int8, UInt64

from wqjax.data.reading_log import ReadingLog
from wqjax.data.vocabulary import folded, words
from wqjax.errors import InputError
from wqjax.reading.cells.dates import add_years
from wqjax.reading.cells.numbers import read_numbers
from wqjax.reading.containers.sheets import NoTable, Sheet, cell_text, text_column
from wqjax.reading.formats import FORMATS, Options, pattern
from wqjax.reading.layouts.roles import DATE_PARTS, Roles, find_roles, from_preamble, refuse_second_table
from wqjax.reading.layouts.series import Series, is_tidy
from wqjax.reading.layouts.stations import read_stations
from wqjax.reading.layouts.times import read_times
from wqjax.reading.layouts.values import no_numbers, read_long, read_wide

_EXCLUSIONS = [(rule["reason"], pattern(rule["column"]), pattern(rule["cell"])) for rule in FORMATS["exclusions"]]


@dataclass
class Readings:
    """Rows, and the cells that hold a reading.

    `sample` tells apart the replicates of a station and time. `title` is that of the file or sheet, where
    nothing else names the station. `offset` is in hours ahead of UTC, and `which` a position in `series`.
    """

    station: pd.Categorical
    time: np.ndarray
    offset: Float[np.ndarray, " row"] | None
    sample: UInt64[np.ndarray, " row"] | None
    depth: Float64[np.ndarray, " row"] | None
    series: list[Series]
    row: Int[np.ndarray, " cell"]
    which: Int[np.ndarray, " cell"]
    value: Float64[np.ndarray, " cell"]
    sign: Int8[np.ndarray, " cell"]
    is_wide: bool
    is_tidy: bool
    title: str | None
    dayfirst: bool | None


def read_sheet(sheet: Sheet, options: Options, reading_log: ReadingLog) -> Readings:
    if not sheet.cells.iloc[:1000].notna().any(axis=None) and not sheet.cells.notna().any(axis=None):
        raise NoTable(f"{sheet.place} has a header but no rows of data. Export it again, with its readings.")
    roles = find_roles(sheet, options)
    times = read_times(sheet, roles, from_preamble(sheet.preamble, "zone"), options)
    is_wide = "value" not in roles
    found = (read_wide if is_wide else read_long)(sheet, roles, options, reading_log)
    present = ~np.isnan(found.values) | (found.signs != 0)
    counts = np.einsum("rc->r", present.view(np.int8), dtype=np.int16)
    kept = counts > 0
    if not kept.any():
        raise no_numbers(sheet)
    time = times.local
    station = read_stations(sheet, roles, time, reading_log)
    if times.yearless and options.year is not None:
        series = station.codes.astype(np.int64) * len(found.series) + found.which[:, 0]
        time = add_years(time, series, options.year)

    time_columns = [roles[role] for role in ("time", *DATE_PARTS[:-1], "clock", "minute") if role in roles]
    if (timeless := np.isnat(time)).any():
        refuse_second_table(sheet, roles, timeless)
        _count_timeless(sheet, time_columns, timeless & kept, int(kept.sum()), reading_log)
        kept &= ~timeless
    for reason, rows in [("no station", station == ""), *_exclusions(sheet)]:
        rows = rows & kept
        reading_log.leave_out(rows.sum(), "row", reason, sheet.at(int(rows.argmax())))
        kept &= ~rows
    _note_roles(roles, time_columns, reading_log)

    rows = np.flatnonzero(kept)
    if is_wide:  # sorting rows now spares sorting every cell later
        moments, distinct = pd.factorize(time[rows], sort=True)
        rows = rows[np.argsort(station.codes[rows].astype(np.int64) * len(distinct) + moments, kind="stable")]
    present = present.take(rows, axis=0)
    which = found.which if len(found.which) == 1 else found.which[rows]
    return Readings(
        station=station[rows],
        time=time[rows],
        offset=None if times.offsets is None else times.offsets[rows],
        sample=None if (sample := _samples(sheet, roles)) is None else sample[rows],
        depth=read_numbers(sheet, [roles["depth"]], options.decimal)[roles["depth"]].values[rows]
        if "depth" in roles
        else None,
        series=found.series,
        row=np.repeat(np.arange(len(rows), dtype=np.int32), counts[rows]),
        which=np.broadcast_to(which, present.shape)[present],
        value=found.values.take(rows, axis=0)[present],
        sign=found.signs.take(rows, axis=0)[present],
        is_wide=is_wide,
        is_tidy=is_tidy(sheet),
        title=None if "station" in roles or from_preamble(sheet.preamble, "station") else sheet.title,
        dayfirst=times.dayfirst,
    )


def _count_timeless(
    sheet: Sheet, time_columns: list[str], timeless: Bool[np.ndarray, " row"], rows: int, reading_log: ReadingLog
) -> None:
    """ReadingLog for the rows of readings that lack a time, unless they are most of the sheet's `rows`."""
    first = int(timeless.argmax())
    written = " ".join(cell_text(sheet.cells[name].iloc[first]) for name in time_columns).strip()[:60]
    example = f"{sheet.at(first)}, {repr(written) if written else 'blank'}"
    if timeless.sum() <= rows / 2:
        reading_log.leave_out(timeless.sum(), "row", "no readable time", example)
    elif written:
        raise InputError(
            f"{sheet.at(first)}: {written!r} is not a time, like most of {' and '.join(map(repr, time_columns))}. "
            "Write times as 2024-01-31 14:30, or give --time."
        )
    else:
        raise InputError(
            f"{sheet.at(first)} has no time, like most rows. Unmerge any cells, and give each row its time."
        )


def _exclusions(sheet: Sheet) -> list[tuple[str, Bool[np.ndarray, " row"]]]:
    labels = {str(name): " ".join(words(str(name))) for name in sheet.cells}
    found = []
    for reason, column, cell in _EXCLUSIONS:
        for name in (name for name, label in labels.items() if column.fullmatch(label)):
            distinct = pd.Series(sheet.cells[name].unique())
            hits = np.array([bool(cell.fullmatch(folded(text))) for text in text_column(distinct)])
            if hits.any():
                found.append((reason, sheet.cells[name].isin(distinct[hits]).to_numpy()))
    return found


def _samples(sheet: Sheet, roles: Roles) -> UInt64[np.ndarray, " row"] | None:
    if is_tidy(sheet):
        return np.arange(1, len(sheet.cells) + 1, dtype=np.uint64)
    if "sample" not in roles:
        return None
    return pd.util.hash_pandas_object(pd.Series(text_column(sheet.cells[roles["sample"]])), index=False).to_numpy()


def _note_roles(roles: Roles, time_columns: list[str], reading_log: ReadingLog) -> None:
    chosen = {"time": " + ".join(time_columns)}
    chosen |= {
        role: roles[role] for role in ("station", "zone", "sample", "variable", "value", "unit") if role in roles
    }
    shape = "long" if "value" in roles else "wide"
    reading_log.note(f"A {shape} table: " + ", ".join(f"{role} from {name!r}" for role, name in chosen.items()) + ".")
