"""Dates, times of day and time zones, however they are written."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from wqjax.data.formats import FORMATS, Options
from wqjax.data.sheets import Sheet, cells_where, text_column
from wqjax.data.vocabulary import folded, listed
from wqjax.errors import InputError

_COMPACT = r"(?:1[89]|20|2[12])\d\d(?:0[1-9]|1[012])(?:\d\d){0,4}"
_SERIAL, _UNIX = r"[1-6]\d{4}(?:[.,]\d+)?(?:e0)?", r"1[0-8]\d{8}(?:\d{3}|\.\d+)?"
NUMERIC_DATE = re.compile(rf"(?:{_COMPACT}|{_SERIAL}|{_UNIX}|(?:19|20)\d\d)$")
TIME_OF_DAY = re.compile(
    r"(?P<before>[上下]午)?\s*(?P<hour>\d\d?)(?:[:h.时点]?(?P<minute>\d\d)(?:[:分]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"[时点分秒h]?\s*(?P<after>[ap])?(?:(?<=[ap])\.?\s?m\.?)?$"
)
# Run by Arrow over every distinct time, which leaves only the distinct dates and clocks to Python.
_STAMP = (
    r"^\s*(?P<date>.*?)(?:(?:^|[\s,t_]+|日)(?P<clock>(?:[上下]午\s*)?\d\d?(?:[:时点][\d:.,分秒]*(?:\s*[ap]\.?m\.?)?|\s*[ap]\.?m\.?))"
    r"\s*(?P<zone>[a-z]*\s*(?:[-+]\d\d?:?(?:\d\d)?)?))?\s*$"
)
_OFFSET = re.compile(r"(?:^|utc|gmt)\s*([-+])(\d\d?):?(\d\d)?")
_DATE_FORMATS = {order: listed(formats) for order, formats in FORMATS["dates"].items()}
_LEAP_YEAR = 2000
_SECOND = np.timedelta64(1_000_000, "us")


class AmbiguousDates(InputError):
    """Dates that read both ways. Other files read with them may settle it."""


@dataclass(frozen=True)
class Times:
    """Times as written or NaT, their hours ahead of UTC where stated, and the date order if proved."""

    local: np.ndarray
    offsets: Float[np.ndarray, " row"] | None = None
    dayfirst: bool | None = None
    yearless: bool = False


def read_times(sheet: Sheet, roles: dict[str, str], stated_zone: str, options: Options) -> Times:
    column = sheet.cells[roles["time"]] if "time" in roles else _joined_parts(sheet, roles)
    zone: pd.Categorical | None = None
    offsets = dayfirst = None
    yearless = False
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        wall = column.dt.tz_localize(None)
        offsets = ((wall - column.dt.tz_convert(None)) / pd.Timedelta(hours=1)).to_numpy(np.float32)
        column = wall
    if (local := _iso_times(column)) is not None:
        midnight = "zone" in roles and (local == local.astype("datetime64[D]"))[~np.isnat(local)].all()
        timed = np.full(len(local), not midnight)
    else:
        date, clock, zone = _split(column)
        days, dayfirst, yearless = _dates(date, sheet, roles.get("time", ""), options)
        local, timed = days + _clocks(clock), clock != ""
    if "clock" in roles:
        clock, clock_zone = _clock_column(sheet, roles)
        timed = clock != ""
        local = np.where(timed, local.astype("datetime64[D]") + _clocks(clock), local)
        zone = clock_zone if len(clock_zone.categories) > 1 else zone
    if "zone" in roles and (zone is None or len(zone.categories) == 1):
        zone = text_column(sheet.cells[roles["zone"]])
    if offsets is None and zone is not None and len(zone.categories) > 1:
        # A date alone is a whole day, which no change of clock should move.
        offsets = np.where(timed, _offsets(zone, sheet), np.float32("nan"))
    stated = re.search(
        r"\b(utc|gmt).*|(?<= )[-+]\d\d:\d\d|(?<=\()[a-z]{2,3}t(?=\))",
        folded(f"{roles.get('time')} {roles.get('clock')} {stated_zone}"),
    )
    if offsets is None and stated:
        offsets = np.full(len(local), _offset(stated[0]), np.float32)
    return Times(local, offsets, dayfirst, yearless)


def add_years(times: np.ndarray, series: np.ndarray, year: int) -> np.ndarray:
    """Put times written without a year into `year`, and past each New Year that a series crosses."""
    stamps = pd.Series(times).dropna()
    group = series[stamps.index]
    steps = stamps.groupby(group).diff().dt.days
    if (steps < 0).sum() > (steps > 0).sum() + (stamps.groupby(group).diff().dt.seconds > 0)[steps == 0].sum():
        stamps, group = stamps[::-1], group[::-1]  # newest first
        steps = stamps.groupby(group).diff().dt.days
    new_year = steps < -270
    in_order = ~((steps < -1) & ~new_year).groupby(group).transform("any")
    later = (new_year & in_order).groupby(group).cumsum()
    crosses = later.groupby(group).transform("any")
    if crosses.any():
        later += ~crosses & (stamps.groupby(group).transform("max") < stamps[crosses & (later == 0)].min())
    days = pd.to_datetime({"year": year + later, "month": stamps.dt.month, "day": stamps.dt.day}, errors="coerce")
    return (days + (stamps - stamps.dt.normalize())).reindex(range(len(times))).to_numpy("datetime64[us]")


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


def _joined_parts(sheet: Sheet, roles: dict[str, str]) -> pd.Series:
    year, month, week, day = (
        pd.Series(text_column(sheet.cells[roles[part]])).astype("str") if part in roles else "1"
        for part in ("year", "month", "week", "day")
    )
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
    text = pc.replace_substring_regex(text, r"^(\d{4}[-/]\d\d?[-/]\d\d?)[ t](\d\d?) ?$", r"\1 \2:00")
    text = pc.replace_substring_regex(text, r"^(\d{8})[ t](\d\d)(\d\d)(\d\d)?(z|[-+]\d+)?$", r"\1 \2:\3:0\4\5")
    text = pc.replace_substring_regex(text, r":0(\d\d)(z|[-+]\d+)?$", r":\1\2")
    parts = pc.extract_regex(text, _STAMP)
    return [text_column(pc.struct_field(parts, part).to_pandas())[codes] for part in ("date", "clock", "zone")]


def _clock_column(sheet: Sheet, roles: dict[str, str]) -> tuple[pd.Categorical, pd.Categorical]:
    """The times of day and the zones in a column of their own."""
    column = pd.Series(text_column(sheet.cells[roles["clock"]]))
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


def _clocks(clock: pd.Categorical) -> np.ndarray:
    seconds = np.array([_seconds_of_day(text) for text in clock.categories.tolist()])
    return pd.to_timedelta(seconds, unit="s").round("us").to_numpy("timedelta64[us]")[clock.codes]


def _seconds_of_day(text: str) -> float:
    if not text:
        return 0
    if not (parts := TIME_OF_DAY.match(text)):
        return np.nan
    hour, minute, second = (float((parts[name] or "0").replace(",", ".")) for name in ("hour", "minute", "second"))
    if (half := parts["after"] or parts["before"]) and hour <= 12:
        hour = hour % 12 + 12 * (half in ("p", "下午"))
    seconds = hour * 3600 + minute * 60 + second
    return seconds if seconds <= 86_400 and minute < 60 and second <= 60 else np.nan


def _dates(date: pd.Categorical, sheet: Sheet, name: str, options: Options) -> tuple[np.ndarray, bool | None, bool]:
    """Each row's date, the order of day and month if the dates prove it, and whether they lack a year."""
    written = pd.Series(date.categories)
    text = written.str.replace(
        r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", "", regex=True
    )
    text = text.str.replace(r"[\s/.,年月日-]+|(?<=\d)(?=[a-z]{3})|(?<=[a-z]{3})(?=\d)", "-", regex=True).str.strip("-")

    def example(which: pd.Series) -> str:
        row = int(np.argmax(which.to_numpy()[date.codes]))
        return f"{sheet.at(row)}: {date[row]!r}"

    short = text.str.fullmatch(r"[0-3]?\d-[0-3]?\d|[0-3]?\d-[a-z]{3,9}")
    if yearless := bool(short.sum() > text.str.contains(r"\d").sum() / 2):
        if options.year is None:
            raise InputError(f"{example(short)} has no year. Give the year of the first reading with --year.")
        text = text.where(short) + f"-{_LEAP_YEAR}"
    plain = _parse(text, _DATE_FORMATS["plain"]).fillna(_numeric_dates(written) if not yearless else pd.NaT)
    by_day, by_month = (
        _parse(text.where(plain.isna()), _DATE_FORMATS[order]) for order in ("day_first", "month_first")
    )
    only_day, only_month = by_day.notna() & by_month.isna(), by_month.notna() & by_day.isna()
    if only_day.any() and only_month.any():
        raise InputError(f"{example(only_day)} has the day first, but {example(only_month)} the month. Use one order.")
    proved = True if only_day.any() else False if only_month.any() else None
    if None not in (proved, options.dayfirst) and proved != options.dayfirst:
        flag = "--dayfirst" if options.dayfirst else "--monthfirst"
        raise InputError(f"{example(only_day | only_month)} cannot be read with {flag}. Leave the flag out.")
    dayfirst = next((order for order in (proved, options.dayfirst) if order is not None), None)
    unclear = by_day.notna() & (by_day != by_month)
    if dayfirst is None and unclear.any():
        dayfirst = _customary_order(name, written[unclear], yearless)
        if dayfirst is None:
            raise AmbiguousDates(
                f"{example(unclear)} is ambiguous: the day or the month could come first. "
                "Add --dayfirst or --monthfirst."
            )
    days = plain.fillna(by_day if dayfirst else by_month)
    if options.dayfirst is None and _year_may_come_first(text, days, date.codes):
        raise InputError(
            f"{example(days.notna())} is ambiguous: the year could come first or last. "
            "Write years with four digits or, if the year is last, add --dayfirst or --monthfirst."
        )
    return days.to_numpy("datetime64[us]")[date.codes], proved, yearless


def _customary_order(name: str, dates: pd.Series, yearless: bool) -> bool | None:
    """The order that a header such as `Date (MM/DD/YYYY)` states, or the only one using such marks."""
    if stated := re.search(r"\b(dd?\W?mm?|mm?\W?dd?)\W?yy", folded(name)):
        return stated[1].startswith("d")
    if dates.str.contains(".", regex=False).all():
        return True
    return False if yearless and dates.str.contains("[-月]").all() else None


def _year_may_come_first(text: pd.Series, days: pd.Series, codes: np.ndarray) -> bool:
    """Whether dates such as 17/07/26 follow one another more closely when read as year, month, day."""
    short = text.where(text.str.fullmatch(r"\d\d-\d\d-\d\d") & days.notna())
    other = _parse(short, ["%y-%m-%d"])
    if other.count() < max(days.count(), 2):
        return False
    in_order = pd.unique(codes)
    return bool(other[in_order].dropna().diff().abs().sum() < days[in_order].dropna().diff().abs().sum())


def _parse(text: pd.Series, formats: list[str]) -> pd.Series:
    days = pd.Series(pd.NaT, text.index, "datetime64[us]")
    text = text[text.str.contains(r"\d", na=False)]
    for form in formats:
        parsed = pd.to_datetime(text, format=form, errors="coerce").dropna().dt.as_unit("us")
        if "%y" in form:  # a reading is never decades ahead
            parsed = parsed.mask(parsed.dt.year > pd.Timestamp.now().year + 10, parsed - pd.DateOffset(years=100))
        days[parsed.index] = parsed
        text = text.drop(parsed.index)
    return days


def _numeric_dates(written: pd.Series) -> pd.Series:
    """Spreadsheet serial numbers, Unix times, and digits such as 202401311430."""
    days = pd.Series(pd.NaT, written.index, "datetime64[us]")
    serial, unix, compact = (written[written.str.fullmatch(form)] for form in (_SERIAL, _UNIX, _COMPACT))
    seconds = (serial.str.replace(",", ".").astype(float) * 86_400).round()
    days[serial.index] = np.datetime64("1899-12-30") + seconds.to_numpy(np.int64) * _SECOND
    days[unix.index] = np.datetime64("1970-01-01") + unix.str[:10].astype(np.int64).to_numpy() * _SECOND
    digits = compact.mask(compact.str.len() == 6, compact + "01").str.ljust(14, "0")
    days[compact.index] = pd.to_datetime(digits, format="%Y%m%d%H%M%S", errors="coerce")
    return days


def _offsets(zone: pd.Categorical, sheet: Sheet) -> Float[np.ndarray, " row"]:
    hours = np.array([_offset(folded(text)) for text in zone.categories], np.float32)[zone.codes]
    unknown = np.isnan(hours) & cells_where(zone, lambda text: re.search(r"\w", text))
    # A repeated header is no second zone.
    unknown &= cells_where(zone, lambda text: text not in sheet.cells)
    if unknown.any() and len(set(zone[unknown | ~np.isnan(hours)].unique())) > 1:
        row = int(unknown.argmax())
        raise InputError(
            f"{sheet.at(row)}: the time zone {zone[row]!r} is unknown. Write it as an offset, such as +02:00."
        )
    return hours


def _offset(text: str) -> float:
    if found := _OFFSET.search(text):
        return float(found[1] + "1") * (int(found[2]) + int(found[3] or 0) / 60)
    return FORMATS["zones"].get(re.split(r"[^a-z]", text)[0], np.nan)
