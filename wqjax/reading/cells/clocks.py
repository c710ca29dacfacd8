"""Times of day and time zones, however they are written."""

import datetime
import re
import zoneinfo
from collections.abc import Callable

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from wqjax.data.vocabulary import folded
from wqjax.errors import InputError
from wqjax.reading.formats import FORMATS

TIME_OF_DAY = re.compile(
    r"(?P<before>[上下]午)?\s*(?P<hour>\d\d?)(?:[:h.时点]?(?P<minute>\d\d)(?:[:分]?(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"[时点分秒h:]?\s*(?P<after>[ap])?(?:(?<=[ap])\.?\s?m\.?)?$"
)
_OFFSET = re.compile(r"(?:^|utc|gmt)\s*([-+])(\d\d?):?(\d\d)?")


def since_midnight(clock: pd.Categorical) -> np.ndarray:
    seconds = np.array([_seconds_of_day(text) for text in clock.categories.tolist()])
    return pd.to_timedelta(seconds, unit="s").round("us").to_numpy("timedelta64[us]")[clock.codes]


def find_zone(name: str) -> datetime.tzinfo | None:
    """The zone with a name such as `Europe/London`, `UTC+08:00` or `AEST`."""
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        hours = utc_offset(folded(name))
        return datetime.timezone(datetime.timedelta(hours=hours)) if abs(hours) < 24 else None


def standard_offset(zone_name: str, year: int) -> float:
    """A zone's hours ahead of UTC when it is not on summer time."""
    seasons = pd.DatetimeIndex([datetime.datetime(year, month, 15) for month in (1, 7)])
    return float(_hours_ahead(seasons, zone_name, summer=False).min())


def offsets_in_zone(
    time: np.ndarray,
    timed: Bool[np.ndarray, " row"],
    stated: Float[np.ndarray, " row"] | None,
    series: Int[np.ndarray, " row"],
    zone_name: str,
    place_of: Callable[[int], str],
) -> Float[np.ndarray, " row"]:
    """Each row's hours ahead of UTC: as `stated`, or else as the zone's clocks had it.

    Of the two readings of a series in the hour that autumn repeats, the earlier in the file's order is summer time.
    """
    wanted = timed & ~np.isnat(time) & (True if stated is None else np.isnan(stated))
    codes, distinct = pd.factorize(time, use_na_sentinel=False)
    summer, winter = (_hours_ahead(pd.DatetimeIndex(distinct), zone_name, each)[codes] for each in (True, False))
    hours = np.fmax(summer, winter)
    if len(repeated := np.flatnonzero(wanted & (summer != winter) & ~np.isnan(hours))):
        steps = np.diff(time)
        repeated = repeated[:: -1 if (steps < 0).sum() > (steps > 0).sum() else 1]
        again = repeated[pd.DataFrame({"series": series[repeated], "time": codes[repeated]}).duplicated()]
        hours[again] = np.fmin(summer, winter)[again]
    if len(skipped := np.flatnonzero(wanted & np.isnan(hours))):
        if np.isin(time[skipped] + np.timedelta64(1, "h"), time).any():
            raise InputError(
                f"{place_of(int(skipped[0]))}: clocks in {zone_name} skipped {pd.Timestamp(time[skipped[0]])}, so "
                "these times do not follow summer time. Give --time-zone a fixed offset, such as UTC+01:00."
            )
        hours[skipped] = standard_offset(zone_name, pd.Timestamp(time[skipped[0]]).year)
    return np.where(wanted, hours, np.nan if stated is None else stated)


def _hours_ahead(times: pd.DatetimeIndex, zone_name: str, summer: bool) -> Float[np.ndarray, " time"]:
    """NaN for a time that the zone skipped. `summer` chooses for one that it repeated."""
    local = times.tz_localize(find_zone(zone_name), ambiguous=np.full(len(times), summer), nonexistent="NaT")
    return ((times - local.tz_convert(None)) / pd.Timedelta(hours=1)).to_numpy(np.float64)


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
