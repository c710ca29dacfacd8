"""One sheet into readings: a station and a time for each row, and the values found in it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Float64, Int, Int8, UInt64

from wqjax.data.reading_log import NO_VALUES, ReadingLog, Role
from wqjax.data.vocabulary import folded, interpret
from wqjax.errors import InputError
from wqjax.reading.cells.clocks import offsets_in_zone
from wqjax.reading.cells.dates import add_years
from wqjax.reading.cells.flags import LEFT_OUT, schemes_for
from wqjax.reading.containers.sheets import HEAD_ROWS, NoTable, Sheet, cell_text, from_preamble
from wqjax.reading.formats import ROLES, name_key
from wqjax.reading.instructions import Instructions
from wqjax.reading.layouts.columns import Layout
from wqjax.reading.layouts.hidden_limits import refuse_hidden_limits
from wqjax.reading.layouts.keys import find_keys
from wqjax.reading.layouts.places import note_places
from wqjax.reading.layouts.roles import find_roles, ignore_the_rest
from wqjax.reading.layouts.series import Series
from wqjax.reading.layouts.stations import read_stations
from wqjax.reading.layouts.times import TIME_ROLES, read_times
from wqjax.reading.layouts.values import no_numbers, read_values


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
    layer: pd.Categorical | None
    series: list[Series]
    row: Int[np.ndarray, " cell"]
    which: Int[np.ndarray, " cell"]
    value: Float64[np.ndarray, " cell"]
    sign: Int8[np.ndarray, " cell"]
    is_wide: bool
    is_tidy: bool
    title: str | None
    dayfirst: bool | None


def read_sheet(sheet: Sheet, instructions: Instructions, reading_log: ReadingLog) -> Readings:
    if not sheet.cells.iloc[:1000].notna().any(axis=None) and not sheet.cells.notna().any(axis=None):
        raise NoTable(f"{sheet.place} has a header but no rows of data. Export it again, with its readings.")
    if merged := [name for name in instructions.fill_down if name in sheet.cells]:
        sheet = replace(sheet, cells=sheet.cells.assign(**{name: sheet.cells[name].ffill() for name in merged}))
    layout = Layout(sheet, instructions, reading_log)
    try:
        readings = _read_rows(layout)
    except InputError as error:
        # The reading file of a refusal shows how far the reading got.
        if not isinstance(error, NoTable) or not reading_log.roles:
            reading_log.refused = {name: layout.roles.get(name, Role("")) for name in layout.columns}
        raise
    _log_roles(layout)
    return readings


def _read_rows(layout: Layout) -> Readings:
    sheet, instructions, reading_log = layout.sheet, layout.instructions, layout.reading_log
    find_roles(layout)
    _refuse_station_list(layout)
    times = read_times(layout)
    time, timeless = times.local, np.isnat(times.local)
    if timeless.any():
        _refuse_second_table(layout, timeless)
    exclusions = _exclusions(layout)
    usable = ~np.logical_or.reduce([timeless, *(rows for _, rows in exclusions)])
    if not layout.namer.is_tidy:
        find_keys(layout, time, usable)
    found = read_values(layout, usable)
    refuse_hidden_limits(layout, found, usable)
    ignore_the_rest(layout)
    present = ~np.isnan(found.values) | (found.signs != 0)
    counts = np.einsum("rc->r", present.view(np.int8), dtype=np.int16)
    kept = counts > 0
    if not kept.any():
        raise no_numbers(sheet)
    station = read_stations(layout, time)
    note_places(sheet, station, reading_log)

    def series_of_rows() -> Int[np.ndarray, " row"]:
        return station.codes.astype(np.int64) * len(found.series) + found.which[:, 0]

    if times.yearless and instructions.year is not None:
        time = add_years(time, series_of_rows(), instructions.year)
        timeless = np.isnat(time)
    offsets = times.offsets
    if instructions.time_zone and not layout.namer.is_tidy:
        series = series_of_rows() if found.depth is None else _with_depth(series_of_rows(), found.depth)
        offsets = offsets_in_zone(time, times.timed, offsets, series, instructions.time_zone, sheet.at)
    if timeless.any():
        _count_timeless(layout, timeless & kept, int(kept.sum()))
        kept &= ~timeless
    for reason, rows in [("no station", station == ""), *exclusions]:
        rows = rows & kept
        reading_log.leave_out(rows.sum(), "row", reason, sheet.at(int(rows.argmax())))
        kept &= ~rows

    rows = np.flatnonzero(kept)
    if layout.is_wide:  # sorting rows now spares sorting every cell later
        moments, distinct = pd.factorize(time[rows], sort=True)
        rows = rows[np.argsort(station.codes[rows].astype(np.int64) * len(distinct) + moments, kind="stable")]
    values, signs = found.values, found.signs
    if not np.array_equal(rows, np.arange(len(kept))):
        values, signs, present = (each.take(rows, axis=0) for each in (values, signs, present))
    cells = np.flatnonzero(present)
    which = found.which if len(found.which) == 1 else found.which[rows]
    return Readings(
        station=station[rows],
        time=time[rows],
        offset=None if offsets is None else offsets[rows],
        sample=None if (sample := _samples(layout)) is None else sample[rows],
        depth=None if found.depth is None else found.depth[rows],
        layer=None if found.layer is None else found.layer[rows],
        series=found.series,
        row=np.repeat(np.arange(len(rows), dtype=np.int32), counts[rows]),
        which=np.broadcast_to(which, present.shape).take(cells),
        value=values.take(cells),
        sign=signs.take(cells),
        is_wide=layout.is_wide,
        is_tidy=layout.namer.is_tidy,
        title=None if layout.having("station", "position") or from_preamble(sheet.preamble, "station") else sheet.title,
        dayfirst=times.dayfirst,
    )


def _with_depth(series: Int[np.ndarray, " row"], depth: Float64[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    codes, metres = pd.factorize(depth.round(), use_na_sentinel=False)
    return series * len(metres) + codes


def _refuse_station_list(layout: Layout) -> None:
    """A list of stations has dates too, such as when each opened, and numbers, such as its region."""
    stations, values = layout.having("station"), layout.having("value")
    is_located = any(column.is_named("coordinate") for column in layout.columns.values())
    is_measured = not layout.is_wide or any(each.series.indicator or each.name in layout.told for each in values)
    if stations and is_located and not is_measured and 1 < stations[0].cells.count() == stations[0].cells.nunique():
        raise NoTable(
            f"{layout.sheet.place} looks like a list of stations, with a row for each and no known variable. "
            'If it holds readings, name a column of them with --role "COLUMN=value".'
        )


def _refuse_second_table(layout: Layout, timeless: Bool[np.ndarray, " row"]) -> None:
    """Refuse a table pasted below the first, if its values would pass for another variable's or station's."""
    sheet = layout.sheet
    above_data = np.flatnonzero(timeless & (np.cumsum(~timeless) < np.count_nonzero(~timeless)))
    rows = sheet.cells.iloc[above_data].set_axis(above_data).drop_duplicates().head(HEAD_ROWS)
    first_station = folded(from_preamble(sheet.preamble, "station"))
    for position, *cells in rows.itertuples(name=None):
        row = [cell_text(cell) for cell in cells]
        changes = []
        station = from_preamble([row], "station")
        if not layout.having("station") and folded(station) not in ("", first_station):
            changes.append(f"for station {station!r}")
        if any(name_key(cell) in (*ROLES["time"], *ROLES["year"]) for cell in row):
            pairs = zip(sheet.cells.columns, row, strict=True)
            changes += [f"with {new!r} below {old!r}" for old, new in pairs if _is_another_variable(old, new)]
        if changes:
            raise InputError(
                f"{sheet.at(position)} starts another table, {changes[0]}. Give each table a file or sheet of its own."
            )


def _is_another_variable(old: str, new: str) -> bool:
    was, now = interpret(old), interpret(new)
    return bool(now.indicator) and (now.indicator != was.indicator or len({was.unit, now.unit} - {""}) > 1)


def _count_timeless(layout: Layout, timeless: Bool[np.ndarray, " row"], rows: int) -> None:
    """Count the rows of readings that lack a time, unless they are most of the sheet's `rows`."""
    sheet, columns, first = layout.sheet, layout.having(*TIME_ROLES), int(timeless.argmax())
    written = " ".join(cell_text(column.cells.iloc[first]) for column in columns).strip()[:60]
    if timeless.sum() <= rows / 2:
        example = f"{sheet.at(first)}, {repr(written) if written else 'blank'}"
        layout.reading_log.leave_out(timeless.sum(), "row", "no readable time", example)
    elif written:
        names = " and ".join(repr(column.name) for column in columns)
        raise InputError(
            f"{sheet.at(first)}: {written!r} is not a time, like most of {names}. "
            "Give --time, or date_format in a reading file."
        )
    else:
        raise InputError(
            f"{sheet.at(first)} has no time, like most rows. Unmerge the cells or, if a blank repeats the cell above, "
            f"put fill_down: [{columns[0].name}] in a reading file."
        )


def _exclusions(layout: Layout) -> list[tuple[str, Bool[np.ndarray, " row"]]]:
    """The rows that are no samples of the water, by reason."""
    ignored = layout.having("ignored")
    columns = [each for name, each in layout.columns.items() if schemes_for(name, "samples") and each not in ignored]
    found = (layout.rows_by_meaning(column, "samples") for column in columns)
    return [(LEFT_OUT[meaning], rows) for each in found for meaning, rows in each.items() if meaning in LEFT_OUT]


def _samples(layout: Layout) -> UInt64[np.ndarray, " row"] | None:
    if layout.namer.is_tidy:
        return np.arange(1, len(layout.sheet.cells) + 1, dtype=np.uint64)
    if not (columns := layout.having("sample")):
        return None
    texts = pd.DataFrame({column.name: column.texts for column in columns})
    return pd.util.hash_pandas_object(texts, index=False).to_numpy()


def _log_roles(layout: Layout) -> None:
    reading_log = layout.reading_log
    for name in layout.columns:
        role = layout.roles[name]
        reading_log.roles.setdefault(name, {})[role] = None
        if role.kind == "ignored" and not (role.why == NO_VALUES and re.match("unnamed", name)):
            reading_log.skip(name, "column", role.why)
    kinds = {"time": TIME_ROLES} | {kind: (kind,) for kind in ("station", "position", "zone", "depth", "sample")}
    kinds |= {} if layout.is_wide else {kind: (kind,) for kind in ("variable", "value", "unit")}
    chosen = {
        kind: [each.name for each in layout.having(*roles) if not layout.roles[each.name].of]
        for kind, roles in kinds.items()
    }
    parts = [f"{kind} from {' + '.join(names)!r}" for kind, names in chosen.items() if names]
    reading_log.note(f"A {'wide' if layout.is_wide else 'long'} table: {', '.join(parts)}.")
