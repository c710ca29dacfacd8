"""Each row's time, from the columns that hold its date, its time of day and its zone."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float

from wqjax.data.vocabulary import folded
from wqjax.errors import InputError
from wqjax.reading.cells.clocks import TIME_OF_DAY, since_midnight, utc_offset
from wqjax.reading.cells.dates import COMPACT_DATE, NUMERIC_DATE, read_dates
from wqjax.reading.containers.sheets import DATE_LIKE, NoTable, Sheet, cells_where, from_preamble, text_column
from wqjax.reading.formats import CELLS, MONTH, ROLES
from wqjax.reading.layouts.columns import Column, Layout
from wqjax.text import some_of

TIME_ROLES = ("time", "year", "quarter", "month", "week", "day", "day_of_year", "clock", "minute")
_CLOCK_WITHOUT_COLON = r"^ ?(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ t](\d\d?)(?:[.h](\d\d))? ?$"
# Run by Arrow over every distinct time, which leaves only the distinct dates and clocks to Python.
_STAMP = (
    r"^\s*(?P<date>.*?)(?:(?:^|[\s,t_]+|日)(?P<clock>(?:[上下]午\s*)?\d\d?(?:[:时点][\d:.,分秒]*(?:\s*[ap]\.?m\.?)?|\s*[ap]\.?m\.?))"
    r"\s*(?P<zone>[a-z]*\s*(?:[-+]\d\d?:?(?:\d\d)?)?))?\s*$"
)


@dataclass(frozen=True)
class Times:
    """Times as written or NaT, which have a time of day, their hours ahead of UTC, and the date order if proved."""

    local: np.ndarray
    timed: Bool[np.ndarray, " row"]
    offsets: Float[np.ndarray, " row"] | None = None
    dayfirst: bool | None = None
    yearless: bool = False


def find_time_columns(layout: Layout) -> None:
    """A column of dates, with one of clock times if they have none; or else the parts of a date."""
    free = layout.free
    named = {role: [each for key in ROLES[role] for each in free if each.key == key] for role in TIME_ROLES}
    parts = {role: found[0] for role in TIME_ROLES[1:] if (found := layout.having(role) or named[role])}
    parts = _calendar_parts(parts, free)
    date = next(iter(layout.having("time")), None)
    by_parts = not date and bool(layout.having("year"))
    if not date and not by_parts:
        date = next((each for each in named["time"] if each.mostly(DATE_LIKE, NUMERIC_DATE)), None)
        by_parts = not date and ({"year", "month", "day"} <= set(parts) or {"year", "day_of_year"} <= set(parts))
    if not date and not by_parts:
        dated = [each for each in free if not each.series.indicator and _holds_dates(each)]
        date = min(dated, key=lambda column: column.is_named("aside"), default=None)
        by_parts = not date and "year" in parts and ("month" in parts or "day" not in parts)
    if by_parts:
        for role, column in parts.items():
            layout.assign(column, role)
        return
    if date is None:
        raise NoTable(
            f"{layout.sheet.place} has no time column among {some_of(list(layout.columns), 12)}. "
            "Add a column of dates such as 2024-01-31, or name yours with --time, "
            'or its parts with --role "COLUMN=year", month, day and clock.'
        )
    layout.assign(date, "time")
    if layout.having("clock") or date.mostly(r".*[\st](?!00:00(:00)?$)\d\d?:\d\d"):
        return
    clocks = [each for each in named["clock"] if each.mostly(TIME_OF_DAY, r".*\d:\d\d|0[.,]\d")]
    clocks += [
        each for each in free if not each.series.indicator and not each.is_named("aside") and each.mostly(r"\d\d?:\d\d")
    ]
    if clock := next((each for each in clocks if each is not date), None):
        layout.assign(clock, "clock")
        if "minute" in parts:
            layout.assign(parts["minute"], "minute")


def _calendar_parts(parts: dict[str, Column], free: list[Column]) -> dict[str, Column]:
    """The parts of a date that only their cells show: names of months, and days that run on through the year."""
    if "year" not in parts or "month" in parts:
        return parts
    months = (each for each in free if len(each.some) > 1 and each.mostly(rf"{MONTH}[^\W\d]{{0,6}}$"))
    if month := next((each for each in months if each.mostly(CELLS["no_place"]) or each.key in ROLES["time"]), None):
        return parts | {"month": month}
    if "day" in parts and pd.to_numeric(parts["day"].cells, errors="coerce").max() > 31:
        return {role.replace("day", "day_of_year") if role == "day" else role: each for role, each in parts.items()}
    return parts


def _holds_dates(column: Column) -> bool:
    return column.mostly(COMPACT_DATE) or (column.mostly(DATE_LIKE) and column.mostly(r".*\d\d.*\d\d"))


def read_times(layout: Layout) -> Times:
    sheet, instructions = layout.sheet, layout.instructions
    roles = {role.kind: name for name, role in reversed(layout.roles.items())}
    column = sheet.cells[roles["time"]] if "time" in roles else _joined_parts(sheet, roles)
    zone: pd.Categorical | None = None
    offsets = dayfirst = None
    yearless = False
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        wall = column.dt.tz_localize(None)
        offsets = ((wall - column.dt.tz_convert(None)) / pd.Timedelta(hours=1)).to_numpy(np.float32)
        column = wall
    if (local := _iso_times(column)) is not None:
        has_zone = "zone" in roles or instructions.time_zone
        midnight = has_zone and (local == local.astype("datetime64[D]"))[~np.isnat(local)].all()
        timed = np.full(len(local), not midnight)
    else:
        date, clock, zone = _split(column)
        days, dayfirst, yearless = read_dates(date, sheet, roles.get("time", ""), instructions)
        local, timed = days + since_midnight(clock), clock != ""
    if "clock" in roles:
        clock, clock_zone = _clock_column(sheet, roles)
        timed = clock != ""
        local = np.where(timed, local.astype("datetime64[D]") + since_midnight(clock), local)
        zone = clock_zone if len(clock_zone.categories) > 1 else zone
    if "half_day" in roles:
        local = _in_half_day(local, text_column(sheet.cells[roles["half_day"]]))
    if "zone" in roles and (zone is None or len(zone.categories) == 1):
        zone = text_column(sheet.cells[roles["zone"]])
    if offsets is None and zone is not None and len(zone.categories) > 1:
        # A date alone is a whole day, which no change of clock should move.
        offsets = np.where(timed, _stated_offsets(zone, layout), np.float32("nan"))
    stated = re.search(
        r"\b(utc|gmt).*|(?<= )[-+]\d\d:\d\d|(?<=\()[a-z]{2,3}t(?=\))",
        folded(f"{roles.get('time')} {roles.get('clock')} {from_preamble(sheet.preamble, 'zone')}"),
    )
    if offsets is None and stated:
        offsets = np.full(len(local), utc_offset(stated[0]), np.float32)
    return Times(local, timed, offsets, dayfirst, yearless)


def _stated_offsets(zone: pd.Categorical, layout: Layout) -> Float[np.ndarray, " row"]:
    hours = np.array([utc_offset(folded(text)) for text in zone.categories], np.float32)[zone.codes]
    # A repeated header is no second zone.
    unknown = np.isnan(hours) & cells_where(zone, lambda text: re.search(r"\w", text) and text not in layout.columns)
    if unknown.any() and len(set(zone[unknown | ~np.isnan(hours)].unique())) > 1 and not layout.instructions.time_zone:
        row = int(unknown.argmax())
        raise InputError(
            f"{layout.sheet.at(row)}: the time zone {zone[row]!r} is unknown. "
            "Name the place's, as in --time-zone Europe/London."
        )
    return hours


def _iso_times(column: pd.Series) -> np.ndarray | None:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_datetime64_dtype(column):
        return column.to_numpy("datetime64[us]")
    if not isinstance(column.dtype, pd.StringDtype):
        return None
    try:
        pc.cast(pa.array(column.iloc[:100]), pa.timestamp("us"))  # failing is slow, so fail early
        return pc.cast(pa.array(column), pa.timestamp("us")).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _in_half_day(times: np.ndarray, half: pd.Categorical) -> np.ndarray:
    """Times on a 12-hour clock, put right by a column of AM and PM."""
    am, pm = (cells_where(half, re.compile(rf"(?i){letter}\.? ?m").match) for letter in "ap")
    hour = pd.DatetimeIndex(times).hour.to_numpy()
    has_clock = bool((hour > 0).any())  # beside dates alone, the column only names the visit
    return times + np.select([am & (hour == 12), pm & (hour < 12) & has_clock], [-12, 12]).astype("timedelta64[h]")


def _joined_parts(sheet: Sheet, roles: dict[str, str]) -> pd.Series:
    year, quarter, month, week, day, day_of_year = (
        pd.Series(text_column(sheet.cells[roles[part]])).astype("str") if part in roles else "1"
        for part in ("year", "quarter", "month", "week", "day", "day_of_year")
    )
    if "day_of_year" in roles and not {"month", "day"} <= set(roles):
        days = pd.to_numeric(pd.Series(day_of_year).str.replace(",", "."), errors="coerce")
        elapsed = pd.to_timedelta(days.where(days.between(0, 367)) - 1, unit="D").dt.round("min")
        return pd.to_datetime(pd.Series(year), format="%Y", errors="coerce") + elapsed
    if "quarter" in roles and "month" not in roles:
        month = pd.Series(quarter).str[-1].map({"1": "1", "2": "4", "3": "7", "4": "10"}).astype("str")
    if "week" in roles and "day" not in roles:
        return pd.to_datetime(pd.Series(year + "-" + week + "-1"), format="%G-%V-%u", errors="coerce")
    return pd.Series(year + "-" + month + "-" + day)


def _split(column: pd.Series) -> list[pd.Categorical]:
    """Each cell's date, time of day and zone."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = pd.Series(text_column(column)).astype("str")
    codes, distinct = pd.factorize(column.fillna(""))
    text = pc.utf8_lower(pc.utf8_normalize(pa.array(distinct), "NFKC"))
    text = pc.replace_substring_regex(text, r"[\s\x00]+", " ")
    text = pc.replace_substring_regex(text, _CLOCK_WITHOUT_COLON, r"\1 \2:\3")
    text = pc.replace_substring_regex(text, r"^(\d{8})[ t](\d\d)(\d\d)(\d\d)?(z|[-+]\d+)?$", r"\1 \2:\3:00\4\5")
    text = pc.replace_substring_regex(text, r":00(\d\d)(z|[-+]\d+)?$", r":\1\2")
    parts = pc.extract_regex(text, _STAMP)
    return [text_column(pc.struct_field(parts, part).to_pandas())[codes] for part in ("date", "clock", "zone")]


def _clock_column(sheet: Sheet, roles: dict[str, str]) -> tuple[pd.Categorical, pd.Categorical]:
    """The times of day and the zones in a column of their own."""
    column = pd.Series(text_column(sheet.cells[roles["clock"]]))
    column = column.map(lambda text: "" if CELLS["missing"].fullmatch(folded(text)) else text)
    if "minute" in roles:
        minutes = pd.Series(text_column(sheet.cells[roles["minute"]])).astype("str")
        column = column.astype("str") + ":" + minutes.str.zfill(2)
    distinct = pd.Series(column.unique()).astype("str")
    numbers = pd.to_numeric(distinct.str.replace(",", "."), errors="coerce")
    if numbers.max() > 24:
        column = column.map(lambda text: text.zfill(4) if text.isdigit() else text)
    elif numbers.max() < 1 and numbers.max() > 0:  # fractions of a day, from a spreadsheet
        clocks = pd.to_datetime(numbers.clip(lower=0), unit="D").dt.round("s").dt.strftime("%H:%M:%S")
        column = column.astype("str").map(dict(zip(distinct, clocks.fillna(distinct), strict=True)))
    rest, clock, zone = _split(column.astype("str"))
    return text_column(pd.Series(np.where(clock == "", rest, clock))), zone
