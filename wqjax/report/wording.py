"""Numbers, times and the sources of a report, in words."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.text import counted, some_of, time_text

MOST_FILES = 3
STEP_UNITS = {"M": "month", "D": "day", "h": "hour", "min": "minute", "s": "second"}


def percent(chance: float) -> str:
    """A forecast is never certain, so it is not rounded to certainty."""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def duration(steps: int, step: str) -> str:
    """4 steps of `7D` as `4 weeks`."""
    unit = step.lstrip("0123456789")
    count = steps * int(step.removesuffix(unit))
    return counted(count // 7, "week") if unit == "D" and not count % 7 else counted(count, STEP_UNITS[unit])


def runs(numbers: Iterable[int]) -> str:
    """1, 2, 3 and 7 as `1 to 3, 7`."""
    ordered = np.array(sorted(numbers))
    spans = np.split(ordered, np.flatnonzero(np.diff(ordered) > 1) + 1)
    return ", ".join(f"{each[0]}" + f" to {each[-1]}" * (len(each) > 1) for each in spans if len(each))


def span(first: pd.Timestamp, last: pd.Timestamp) -> str:
    return " to ".join(dict.fromkeys(map(day_or_time, (first, last))))


def day_or_time(time: pd.Timestamp) -> str:
    """A step that ends with its day is named by that day."""
    return time_text(time).removesuffix(" 23:59:59")


def moment(time: pd.Timestamp) -> str:
    return f"{time:%Y-%m-%d %H:%M} UTC"


def ago(earlier: pd.Timestamp, later: pd.Timestamp, what: str) -> str:
    """Such as `, 3 years after the last sample`; nothing within two days."""
    days = (later - earlier).days
    size, unit = (365.25, "year") if days >= 731 else (30.44, "month") if days > 60 else (1, "day")
    return f", {counted(round(days / size), unit)} after {what}" if days >= 2 else ""


def described(data: Provenance) -> str:
    """The files, stations and period."""
    names = sorted(set(data.files))
    listed = f"{counted(len(data.files), 'file')}, {names[0]} to {names[-1]}" if len(names) > MOST_FILES else ""
    period = span(data.first, data.last) if data.first else f"up to {day_or_time(data.last)}"
    return f"{listed or some_of(names, None)}: " * bool(names) + f"{counted(data.stations, 'station')}, {period}"
