"""Calendar dates, however they are written, and the years of those that lack one."""

import re

import numpy as np
import pandas as pd

from wqjax.data.vocabulary import folded, listed
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import Sheet
from wqjax.reading.formats import FORMATS
from wqjax.reading.instructions import Instructions

_COMPACT = r"(?:1[89]|20|2[12])\d\d(?:0[1-9]|1[012])(?:\d\d){0,4}"
_SERIAL, _UNIX = r"[1-6]\d{4}(?:[.,]\d+)?(?:e0)?", r"1[0-8]\d{8}(?:\d{3}|\.\d+)?"
COMPACT_DATE = re.compile(rf"(?=\d{{8}})(?:{_COMPACT})$")
NUMERIC_DATE = re.compile(rf"(?:{_COMPACT}|{_SERIAL}|{_UNIX}|(?:19|20)\d\d)$")
_DATE_FORMATS = {order: listed(formats) for order, formats in FORMATS["dates"].items()}
_MONTH_NAME = re.compile(
    "|".join(rf"(?<![^\W\d])(?P<{month}>{starts})[^\W\d]*" for month, starts in FORMATS["months"].items())
)
_LEAP_YEAR = 2000
_SECOND = np.timedelta64(1_000_000, "us")


class AmbiguousDates(InputError):
    """Dates that read both ways. Other files read with them may settle it."""


def read_dates(
    date: pd.Categorical, sheet: Sheet, name: str, instructions: Instructions
) -> tuple[np.ndarray, bool | None, bool]:
    """Each row's date, the order of day and month if the dates prove it, and whether they lack a year."""
    written = pd.Series(date.categories)
    if instructions.date_format:
        told = pd.to_datetime(written, format=instructions.date_format, errors="coerce")
        if told.notna().any():
            return told.to_numpy("datetime64[us]")[date.codes], None, False
    text = written.str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W*|(?<=\d)(st|nd|rd|th)\b|\bde\b", "", regex=True)
    if text.str.contains(r"[a-z]{2}").any():
        text = text.str.replace(_MONTH_NAME, lambda found: found.lastgroup or "", regex=True)
    text = text.str.replace(
        r"[\s/.,年月日년월일-]+|(?<=\d)(?=[a-z]{3})|(?<=[a-z]{3})(?=\d)", "-", regex=True
    ).str.strip("-")

    def example(which: pd.Series) -> str:
        row = int(np.argmax(which.to_numpy()[date.codes]))
        return f"{sheet.at(row)}: {date[row]!r}"

    short = text.str.fullmatch(r"[0-3]?\d-[0-3]?\d|[0-3]?\d-[a-z]{3,9}|[a-z]{3,9}-\d\d?")
    if yearless := bool(short.sum() > text.str.contains(r"\d").sum() / 2):
        if instructions.year is None:
            raise InputError(
                f"{example(short)} has no year. Give the year of the first reading with --year or, "
                'if this is a month and its year, put date_format: "%b-%y" in a reading file.'
            )
        text = text.where(short) + f"-{_LEAP_YEAR}"
    plain = _parse(text, _DATE_FORMATS["plain"]).fillna(_numeric_dates(written) if not yearless else pd.NaT)
    by_day, by_month = (
        _parse(text.where(plain.isna()), _DATE_FORMATS[order]) for order in ("day_first", "month_first")
    )
    only_day, only_month = by_day.notna() & by_month.isna(), by_month.notna() & by_day.isna()
    if only_day.any() and only_month.any():
        raise InputError(f"{example(only_day)} has the day first, but {example(only_month)} the month. Use one order.")
    proved = True if only_day.any() else False if only_month.any() else None
    if None not in (proved, instructions.dayfirst) and proved != instructions.dayfirst:
        flag = "--dayfirst" if instructions.dayfirst else "--monthfirst"
        raise InputError(f"{example(only_day | only_month)} cannot be read with {flag}. Leave the flag out.")
    dayfirst = next((order for order in (proved, instructions.dayfirst) if order is not None), None)
    unclear = by_day.notna() & (by_day != by_month)
    if dayfirst is None and unclear.any():
        dayfirst = _customary_order(name, written[unclear], yearless)
        if dayfirst is None:
            raise AmbiguousDates(
                f"{example(unclear)} is ambiguous: the day or the month could come first. "
                "Add --dayfirst or --monthfirst."
            )
    days = plain.fillna(by_day if dayfirst else by_month)
    if instructions.dayfirst is None and _year_may_come_first(text, days, date.codes):
        raise InputError(
            f"{example(days.notna())} is ambiguous: the year could come first or last. "
            'If it is last, add --dayfirst or --monthfirst; if first, put date_format: "%y/%m/%d" in a reading file.'
        )
    return days.to_numpy("datetime64[us]")[date.codes], proved, yearless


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
