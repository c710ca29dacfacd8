"""Times of day and time zones, however they are written."""

import re

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data.vocabulary import folded
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import Sheet, cells_where
from wqjax.reading.formats import FORMATS

TIME_OF_DAY = re.compile(
    r"(?P<before>[上下]午)?\s*(?P<hour>\d\d?)(?:[:h.时点]?(?P<minute>\d\d)(?:[:分]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"[时点分秒h:]?\s*(?P<after>[ap])?(?:(?<=[ap])\.?\s?m\.?)?$"
)
_OFFSET = re.compile(r"(?:^|utc|gmt)\s*([-+])(\d\d?):?(\d\d)?")


def since_midnight(clock: pd.Categorical) -> np.ndarray:
    seconds = np.array([_seconds_of_day(text) for text in clock.categories.tolist()])
    return pd.to_timedelta(seconds, unit="s").round("us").to_numpy("timedelta64[us]")[clock.codes]


def utc_offsets(zone: pd.Categorical, sheet: Sheet) -> Float[np.ndarray, " row"]:
    hours = np.array([utc_offset(folded(text)) for text in zone.categories], np.float32)[zone.codes]
    unknown = np.isnan(hours) & cells_where(zone, lambda text: re.search(r"\w", text))
    # A repeated header is no second zone.
    unknown &= cells_where(zone, lambda text: text not in sheet.cells)
    if unknown.any() and len(set(zone[unknown | ~np.isnan(hours)].unique())) > 1:
        row = int(unknown.argmax())
        raise InputError(
            f"{sheet.at(row)}: the time zone {zone[row]!r} is unknown. Write it as an offset, such as +02:00."
        )
    return hours


def utc_offset(text: str) -> float:
    if found := _OFFSET.search(text):
        return float(found[1] + "1") * (int(found[2]) + int(found[3] or 0) / 60)
    return FORMATS["zones"].get(re.split(r"[^a-z]", text)[0], np.nan)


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
