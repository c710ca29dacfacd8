"""Columns without a role that tell rows apart. Rows that differ in one are neither replicates nor repeats."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from wqjax.data.vocabulary import find_unit, folded
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import cells_where
from wqjax.reading.formats import CELLS, ROLES
from wqjax.reading.layouts.columns import Column, Layout
from wqjax.reading.layouts.places import place_fact
from wqjax.reading.layouts.series import DETAILS
from wqjax.reading.layouts.times import TIME_ROLES
from wqjax.text import counted, some_of

_KEY_ROLES = ("station", "position", "zone", *DETAILS)
# Collisions are a pattern, and not a slip, from this many visits or this share of the rows.
_MANY_VISITS, _MANY_ROWS = 3, 0.1
_MOST_ROWS_TO_COMPARE = 20_000
_DEGREES_APART = 0.02
_REPLICATE_RATIO = 3


def find_keys(layout: Layout, time: np.ndarray, usable: Bool[np.ndarray, " row"]) -> None:
    """Give a role to each column that separates series, or stop where its role cannot be told."""
    _ignore_calendar(layout, time, usable)
    stations = layout.having("station")
    if stations and not _open_columns(layout) and not layout.having("year"):
        return
    for column in stations[:1]:  # rows without a station may be anywhere
        usable = usable & ~cells_where(column.texts, lambda text: CELLS["missing"].fullmatch(folded(text)))
    rows = np.flatnonzero(usable)
    moment = pd.factorize(time[rows])[0]
    _name_the_water(layout)
    while _explain_collisions(layout, rows, moment):
        pass
    if not layout.having("station"):
        _find_station(layout, rows, time[rows])
    _place_by_coordinates(layout, rows, time)
    _find_gauges(layout, rows)
    _refuse_crowded_years(layout, rows, moment)


def _place_by_coordinates(layout: Layout, rows: Int[np.ndarray, " row"], time: np.ndarray) -> None:
    """Without names, points that come back and lie kilometres apart are stations. Each needs both coordinates."""
    stations = layout.having("station")
    if any(not column.is_named("coordinate") or column.name in layout.told for column in stations):
        return
    axes = {fact: each for each in reversed(layout.columns.values()) if (fact := place_fact(each.name))}
    pair = [axes[fact] for fact in ("latitude", "longitude") if fact in axes and axes[fact] in layout.free + stations]
    if len(pair) < 2 or not len(rows):
        return
    degrees = pd.DataFrame({each.name: pd.to_numeric(each.cells.iloc[rows], errors="coerce") for each in pair})
    # A buoy swings on its mooring, and now and then loses its fix.
    are_apart = (degrees.quantile(0.95) - degrees.quantile(0.05) > _DEGREES_APART).any()
    # A boat's track does not come back on other days.
    point, day = _combined(*(each.codes[rows] for each in pair)), pd.factorize(time[rows].astype("datetime64[D]"))[0]
    if stations or (are_apart and _count(point, day) >= 1.5 * _count(point)):
        for column in pair:
            layout.assign(column, "station")


def _find_gauges(layout: Layout, rows: Int[np.ndarray, " row"]) -> None:
    """A water depth or an elevation that changes from one reading of a station to the next is a variable."""
    for column in layout.free if layout.is_wide else ():
        if column.is_named("gauge") and column.is_numeric and (column.key != "index" or column.mostly(r".*[.,]")):
            place = _combined(0 * rows, *(each.texts.codes[rows] for each in layout.having("station")))
            if _count(place, column.codes[rows]) > 2 * _count(place):
                layout.assign(column, "value")


def _refuse_crowded_years(layout: Layout, rows: Int[np.ndarray, " row"], moment: Int[np.ndarray, " row"]) -> None:
    """Many rows to a year are seldom replicates: the rest of their date is in a column that was not understood."""
    parts = layout.having(*TIME_ROLES)
    if len(parts) != 1 or not layout.has_role(parts[0], "year") or parts[0].name in layout.told:
        return
    told_samples = [each for each in layout.having("sample") if each.name in layout.told or each.is_named("replicate")]
    codes = [each.codes[rows] for each in layout.having("depth", *_KEY_ROLES) + told_samples]
    if 2 * _count(moment, *codes) <= len(rows):
        raise InputError(
            f"{layout.sheet.place} has several rows to a station and year, and no time but {parts[0].name!r}. "
            'Name the rest of the date, as in --role "COLUMN=month", day or day_of_year; '
            f'or add --role "{parts[0].name}=year" to take them as replicates.'
        )


def _is_unknown_number(layout: Layout, column: Column) -> bool:
    unit = find_unit(column.series.unit)
    is_unknown = not column.is_known or bool(unit and unit.kind == "length" and not column.series.indicator)
    return (
        layout.is_wide and is_unknown and column.name not in layout.told and not layout.instructions.about(column.name)
    )


def _open_columns(layout: Layout) -> list[Column]:
    """Those without a role, and those that are taken for variables only because they hold numbers."""
    values = layout.having("value")
    return layout.free + [each for each in values if len(values) > 1 and _is_unknown_number(layout, each)]


def _ignore_calendar(layout: Layout, time: np.ndarray, usable: Bool[np.ndarray, " row"]) -> None:
    """Columns such as `daynum`, which only repeat a part of the time."""
    values = layout.having("value")
    unknown = [each for each in values if len(values) > 1 and _is_unknown_number(layout, each) and each.mostly(r"\d+$")]
    rows = np.flatnonzero(usable) if unknown else np.arange(0)
    rows = rows[:: max(1, len(rows) // 200)]
    stamps = pd.DatetimeIndex(time[rows])
    for column in unknown if len(rows) else ():
        numbers = pd.to_numeric(column.cells.iloc[rows], errors="coerce").to_numpy(float, na_value=np.nan)
        parts = [stamps.day_of_year, stamps.month, stamps.day, stamps.hour] if len(column.some) > 1 else []
        if any(np.mean(numbers == part) > 0.95 for part in [stamps.year, *parts]):
            layout.assign(column, "ignored", why="repeats a part of the time")


def _combined(*codes: Int[np.ndarray, " row"]) -> Int[np.ndarray, " row"]:
    """Equal for equal combinations of some codes."""
    combined = codes[0].astype(np.int64)
    for more in codes[1:]:
        if combined.max(initial=0) >= 2**31:
            combined = pd.factorize(combined)[0]
        combined = combined * (int(more.max(initial=0)) + 1) + more
    return combined


def _count(*codes: Int[np.ndarray, " row"]) -> int:
    return len(pd.unique(_combined(*codes)))


def _name_the_water(layout: Layout) -> None:
    """Where every lake has its own site 1, the lake is part of the station's name."""
    stations = [column for column in layout.having("station") if column.name not in layout.told]
    for column in layout.free if stations else ():
        if column.is_named("water") and not column.is_numeric:
            sites, waters = stations[0].codes, column.codes
            # A long code under two names is one station whose water was renamed.
            is_shared = stations[0].mostly(r"\w?\d{0,2}$") and _count(sites, waters) > _count(sites) > 0
            if (is_shared or _count(sites, waters) >= 1.5 * max(_count(sites), _count(waters))) and waters.all():
                layout.assign(column, "station")
                return


@dataclass(frozen=True)
class _Split:
    """How a column divides the colliding rows. It `recurs` if the same cells come back at other times."""

    column: Column
    parts: int
    visits: int
    recurs: bool


def _explain_collisions(layout: Layout, rows: Int[np.ndarray, " row"], moment: Int[np.ndarray, " row"]) -> bool:
    """Whether a column got a role by telling apart rows that share a station, time and variable."""
    # The texts are needed later anyway, except of depths, which may all differ.
    codes = [each.codes for each in layout.having("depth")] + [each.texts.codes for each in layout.having(*_KEY_ROLES)]
    codes += [each.codes for each in layout.having("sample") if each.is_named("replicate")]
    key = _combined(moment, *(each[rows] for each in codes))
    if np.diff(np.sort(key)).all():
        return False
    key = pd.factorize(key)[0]
    colliding = _colliding(layout, rows, key)
    if not colliding.any():
        return False
    share = colliding.mean()
    rows, key, moment = rows[colliding], key[colliding], moment[colliding]
    splits = [split for each in _open_columns(layout) if (split := _split(layout, each, rows, key, moment, share))]
    has_station = bool(layout.having("station"))
    is_snapshot = not has_station and _count(moment) < 3 and share > 0.5
    series = [split for split in splits if split.recurs or is_snapshot]
    if not (series and _count(moment) >= _MANY_VISITS and _disagree(layout, rows, key)):
        series = [split for split in series if not _tells_samples(layout, split.column)]
    series = [split for split in series if split.visits >= _MANY_VISITS or share >= _MANY_ROWS]
    if not has_station:  # a column of remarks, mostly blank, names no stations
        series = [split for split in series if 2 * split.column.cells.count() > len(split.column.cells)]
    if series:
        best = min(series, key=lambda split: (-split.parts, _place_rank(split.column), split.column.is_numeric))
        _give_role(layout, best.column, int(rows[0]), len(rows))
        return True
    # A counter differs even where a row was exported twice.
    samples = [split.column for split in splits if split.column.name not in layout.roles]
    samples = [column for column in samples if not column.is_numeric or _count(column.codes) < len(column.codes)]
    if samples and not layout.having("sample"):
        layout.assign(min(samples, key=lambda column: column.is_named("detail")), "sample")
    return False


def _colliding(layout: Layout, rows: Int[np.ndarray, " row"], key: Int[np.ndarray, " row"]) -> Bool[np.ndarray, " row"]:
    shared = np.bincount(key)[key] > 1
    if layout.is_wide and shared.any():  # a row of field readings and one from the laboratory do not collide
        values = [column for column in layout.having("value") if column.is_known] or layout.having("value")
        filled = layout.sheet.cells[[column.name for column in values]].iloc[rows[shared]].notna()
        shared[shared] = (filled.groupby(key[shared]).transform("sum") > 1).any(axis=1).to_numpy()
    return shared


def _split(
    layout: Layout,
    column: Column,
    rows: Int[np.ndarray, " row"],
    key: Int[np.ndarray, " row"],
    moment: Int[np.ndarray, " row"],
    share: float,
) -> _Split | None:
    cells = pd.factorize(column.cells.iloc[rows])[0] + 1
    varies = pd.Series(cells).groupby(key).transform("nunique").to_numpy() > 1
    if varies.mean() < (0.5 if column.is_numeric or len(layout.columns) > 30 else 0.1):
        return None
    parts, visits = _count(key, cells), _count(moment[varies])
    recurs = _count(moment[varies], cells[varies]) >= 1.5 * _count(cells[varies])
    if column.name in layout.roles:
        # Any variable differs between replicates. A code or a depth does so alike at every visit.
        numbers = pd.to_numeric(column.cells.iloc[rows], errors="coerce").astype(float).reset_index(drop=True)
        is_steady = numbers.groupby(key).transform("mean").var() < 0.1 * numbers.var()
        is_exact = recurs and varies.mean() > 0.95 and 2 * _count(cells) <= len(rows)
        if share < 0.25 or visits < 2 or not (is_steady or is_exact):
            return None
        recurs = True
    return _Split(column, parts, visits, recurs)


def _disagree(layout: Layout, rows: Int[np.ndarray, " row"], key: Int[np.ndarray, " row"]) -> bool:
    """Whether colliding rows mostly differ by more than samples of one water do, as raw and treated sewage would."""
    for column in layout.having("value"):
        if layout.is_wide and not column.series.indicator:
            continue
        numbers = pd.to_numeric(column.cells.iloc[rows], errors="coerce").astype(float)
        ends = numbers.where(numbers > 0).groupby(key).agg(["min", "max", "count"]).query("count > 1")
        if len(ends) >= _MANY_VISITS and (ends["max"] > _REPLICATE_RATIO * ends["min"]).mean() > 0.75:
            return True
    return False


def _tells_samples(layout: Layout, column: Column) -> bool:
    """Whether a column differs between samples of the same water, as the method or the analyst does."""
    if column.name in layout.roles or _place_rank(column) == 0:
        return False
    return column.is_named("detail") or any(CELLS["replicate"].fullmatch(text) for text in column.some)


def _is_named_place(column: Column) -> bool:
    return column.is_named("place") or column.is_named("water")


def _place_rank(column: Column) -> int:
    """0 for a name that suggests a place, 1 for an identifier's or a coordinate's, and 2 for any other."""
    if column.key in ROLES["place"] or column.key in ROLES["station"] or _is_named_place(column):
        return 0
    return 1 if column.is_named("identifier") or column.is_named("coordinate") else 2


def _give_role(layout: Layout, column: Column, row: int, rows: int) -> None:
    values, has_station = layout.having("value"), bool(layout.having("station"))
    place = "position" if has_station else "station"
    if column.is_named("other_depth"):
        layout.assign(column, "depth")
    elif _place_rank(column) == 0 or (not has_station and _may_be_station(layout, column)):
        layout.assign(column, place)
    elif (
        has_station
        and not column.is_numeric
        and layout.is_wide
        and len(values) == 1
        and values[0].key in ROLES["value"]
    ):
        layout.assign(column, "variable")
    elif not layout.is_wide and column.is_named("basis"):
        layout.assign(column, "detail")
    else:
        choices = {place: "they are different places", "depth": "it is their depth"}
        choices |= {"detail": "they measure different things", "sample": "they are replicates"}
        if layout.having("month") and not layout.having("day"):
            choices["day"] = "it is the day of the month"
        if column in values:
            choices["value"] = "it is a variable"
        problem = f"tells apart {counted(rows, 'row')} that share a station, time and variable ({_examples(column)})"
        raise layout.undecided(column, problem, choices, row)


def _may_be_station(layout: Layout, column: Column) -> bool:
    """Words may, unless they could as well name the variables of a long table."""
    values = layout.having("value")
    may_be_long = (
        layout.is_wide and not any(each.is_known for each in values) and len(layout.free) > 1 and len(values) < 3
    )
    return _place_rank(column) < 2 or (not column.is_numeric and not may_be_long)


def _examples(column: Column) -> str:
    return some_of([text[:30] for text in column.texts.categories if text], 3)


def _find_station(layout: Layout, rows: Int[np.ndarray, " row"], time: np.ndarray) -> None:
    """Stations that were visited at different times, so that their rows never collide."""
    samples = [
        each for each in layout.having("sample") if each.name not in layout.told and not each.is_named("replicate")
    ]
    candidates = sorted(_open_columns(layout) + samples, key=lambda column: (_place_rank(column), column.is_numeric))
    leading = list(takewhile(lambda each: not layout.has_role(each, *TIME_ROLES), layout.columns.values()))
    for column in candidates:
        is_value, rank = layout.has_role(column, "value"), _place_rank(column)
        if (rank > 0 and column.is_named("detail") and column not in samples) or (
            is_value and not column.mostly(r"\d+$")
        ):
            continue
        cells = column.codes[rows]
        places, repeats = _count(cells), _count(cells) <= len(pd.unique(time)) / 2
        if rank == 0 and (repeats or (not column.is_numeric and _is_named_place(column))) and cells.any():
            layout.assign(column, "station")
            return
        is_named_sample = column in samples and column.mostly(r"[^\W\d_]{2}") and _count(cells) <= len(rows) / 2
        # Tables put what identifies a row before its time, and what describes it after.
        leads = column in leading and not column.is_numeric and places <= 0.8 * len(pd.unique(time))
        if (
            places < 2
            or not (repeats or is_named_sample or leads)
            or (cells > 0).mean() < 0.9
            or column.mostly(CELLS["no_place"])
        ):
            continue
        is_sure = (is_named_sample and repeats) or (leads and column not in samples and _run_together(time, cells))
        if not is_sure and not _are_apart(layout, rows, time, cells, by_values=not is_value):
            continue
        if is_value or (rank == 2 and column not in samples):
            other = {"value": "it is a variable"} if is_value else {"ignored": "all rows are from one place"}
            problem = f"divides the rows as stations would ({_examples(column)})"
            raise layout.undecided(column, problem, {"station": "they are", **other})
        layout.assign(column, "station")
        return


def _run_together(time: np.ndarray, cells: Int[np.ndarray, " row"]) -> bool:
    """Whether groups of rows overlap in time, unlike one deployment or campaign after another."""
    times = pd.Series(time).groupby(cells)
    return bool((times.max() - times.min()).sum() > 1.1 * (time.max() - time.min()))


def _are_apart(
    layout: Layout, rows: Int[np.ndarray, " row"], time: np.ndarray, cells: Int[np.ndarray, " row"], by_values: bool
) -> bool:
    """Whether groups of rows run side by side, each in its own block, on its own schedule or at its own level."""
    if not _run_together(time, cells):
        return False
    visits = pd.DataFrame({"group": cells, "time": time}).drop_duplicates().sort_values("time")
    times = visits.groupby("group")["time"]
    gaps, usual_gap = times.diff().dropna(), visits["time"].drop_duplicates().diff().median()
    own_gap = gaps.groupby(visits["group"]).transform("median")
    if ((gaps - own_gap).abs() <= 0.12 * own_gap).mean() > 0.7 and gaps.median() > 1.1 * usual_gap:
        return True
    if np.count_nonzero(np.diff(cells)) < times.ngroups:
        return True
    # A logger's readings differ by day and by night, or with the tide.
    return by_values and usual_gap >= pd.Timedelta(hours=12) and _levels_differ(layout, rows, cells)


def _levels_differ(layout: Layout, rows: Int[np.ndarray, " row"], cells: Int[np.ndarray, " row"]) -> bool:
    """Whether the groups account for much more of some variable's ranks than chance would."""
    step = max(1, len(rows) // _MOST_ROWS_TO_COMPARE)
    rows, groups = rows[::step], cells[::step]
    variable = _combined(0 * groups, *(column.codes[rows] for column in layout.having("variable")))
    for column in layout.having("value"):
        numbers = pd.to_numeric(column.cells.iloc[rows], errors="coerce").to_numpy(float, na_value=np.nan)
        table = pd.DataFrame({"variable": variable, "group": groups, "rank": numbers}).dropna()
        table["rank"] = table.groupby("variable")["rank"].rank()
        table["level"] = table.groupby(["variable", "group"])["rank"].transform("mean")
        found = table.groupby("variable").agg(
            between=("level", "var"), total=("rank", "var"), size=("rank", "size"), groups=("group", "nunique")
        )
        excess = found["between"] / found["total"] - (found["groups"] - 1) / (found["size"] - 1)
        if ((excess > 0.45) & (found["size"] >= 8)).any():
            return True
    return False
