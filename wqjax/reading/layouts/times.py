"""Each row's time, from the columns that hold its date, its time of day and its zone."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Float

from wqjax.data.vocabulary import folded
from wqjax.reading.cells.clocks import since_midnight, utc_offset, utc_offsets
from wqjax.reading.cells.dates import read_dates
from wqjax.reading.containers.sheets import Sheet, cells_where, text_column
from wqjax.reading.formats import Options

_CLOCK_WITHOUT_COLON = r"^ ?(\d{1,4}[-/.]\d\d?[-/.]\d{1,4})[ t](\d\d?)(?:[.h](\d\d))? ?$"
# Run by Arrow over every distinct time, which leaves only the distinct dates and clocks to Python.
_STAMP = (
    r"^\s*(?P<date>.*?)(?:(?:^|[\s,t_]+|日)(?P<clock>(?:[上下]午\s*)?\d\d?(?:[:时点][\d:.,分秒]*(?:\s*[ap]\.?m\.?)?|\s*[ap]\.?m\.?))"
    r"\s*(?P<zone>[a-z]*\s*(?:[-+]\d\d?:?(?:\d\d)?)?))?\s*$"
)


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
        days, dayfirst, yearless = read_dates(date, sheet, roles.get("time", ""), options)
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
        offsets = np.where(timed, utc_offsets(zone, sheet), np.float32("nan"))
    stated = re.search(
        r"\b(utc|gmt).*|(?<= )[-+]\d\d:\d\d|(?<=\()[a-z]{2,3}t(?=\))",
        folded(f"{roles.get('time')} {roles.get('clock')} {stated_zone}"),
    )
    if offsets is None and stated:
        offsets = np.full(len(local), utc_offset(stated[0]), np.float32)
    return Times(local, offsets, dayfirst, yearless)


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
    text = pc.replace_substring_regex(text, _CLOCK_WITHOUT_COLON, r"\1 \2:\3")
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
