"""The regular time grid: its step and phase, and the step that each observation belongs to."""

import re
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int64

from wqjax.errors import InputError

MINUTE, HOUR, DAY, WEEK, MONTH = 60, 3_600, 86_400, 604_800, 2_629_746
LAST_DAY = 31
_FIRST_SUNDAY = 3  # in days after 1970-01-01
_USUAL_STEPS = "1min 2min 5min 10min 15min 20min 30min 1h 2h 3h 4h 6h 8h 12h 1D 2D 3D 7D 14D 1M 2M 3M 6M 12M"
_SECONDS_IN = {
    "s|secs?|seconds?": 1,
    "m|t|mins?|minutes?": MINUTE,
    "h|hrs?|hours?|hourly": HOUR,
    "d|days?|daily": DAY,
    "w|weeks?|weekly": WEEK,
    "ms|me|mo|months?|monthly": MONTH,
    "q[se]?|quarters?|quarterly": 3 * MONTH,
    "y[se]?|years?|yearly": 12 * MONTH,
}
_ROWS_TO_INFER_FROM = 2_000_000


@dataclass(frozen=True)
class Grid:
    """Times `seconds` apart, or whole calendar months apart where `seconds` is a multiple of `MONTH`.

    Step 0 lies `offset` seconds after 1970-01-01. On a calendar grid it lies `offset` seconds after the start
    of `day` in the `month`-th month after January 1970, and a month too short for `day` uses its last.
    """

    seconds: int
    offset: int = 0
    month: int = 0
    day: int = 1

    @property
    def months(self) -> int:
        """Calendar months in a step; 0 where steps have a fixed length."""
        return 0 if self.seconds % MONTH else self.seconds // MONTH

    @property
    def step(self) -> str:
        units = {"M": MONTH, "D": DAY, "h": HOUR, "min": MINUTE, "s": 1}
        return next(f"{self.seconds // size}{unit}" for unit, size in units.items() if not self.seconds % size)

    def index_of(self, times: Any) -> Int64[np.ndarray, " n"]:
        """The first step at or after each time, so that no observation is moved into the past."""
        seconds = _epoch_seconds(times)
        if not self.months:
            return -((self.offset - seconds) // self.seconds)
        indices = (_month_numbers(seconds) - self.month) // self.months
        return indices + (self._seconds_at(indices) < seconds)

    def times_at(self, indices: Any) -> pd.DatetimeIndex:
        seconds = self._seconds_at(np.atleast_1d(np.asarray(indices, np.int64)))
        return pd.DatetimeIndex(seconds.astype("datetime64[s]")).as_unit("us")

    def to_dict(self) -> dict[str, int]:
        return asdict(self)

    @classmethod
    def from_dict(cls, content: dict[str, Any]) -> "Grid":
        return cls(**{name: int(number) for name, number in content.items()})

    def _seconds_at(self, indices: Int64[np.ndarray, " n"]) -> Int64[np.ndarray, " n"]:
        if not self.months:
            return indices * self.seconds + self.offset
        months = indices * self.months + self.month
        days = np.minimum(_first_days(months) + self.day, _first_days(months + 1)) - 1
        return days * DAY + self.offset


def parse_step(text: str) -> int:
    """The nominal seconds in a step such as `15min`, `4h`, `7D` or `1M`."""
    if parts := re.fullmatch(r"\s*([1-9][0-9]{0,5})?\s*([A-Za-z]+)\s*", text):
        unit = "month" if parts[2] == "M" else parts[2].lower()
        for spellings, size in _SECONDS_IN.items():
            if re.fullmatch(spellings, unit) and (seconds := int(parts[1] or 1) * size) <= 120 * MONTH:
                return seconds
    raise InputError(f"{text!r} is not a time step of up to ten years. Give --step as 15min, 4h, 7D or 1M.")


def nearest_usual_step(seconds: float) -> str:
    return min(_USUAL_STEPS.split(), key=lambda step: abs(np.log(parse_step(step) / seconds)))


def infer_grid(table: pd.DataFrame, step: str | None = None) -> Grid:
    """The grid that a tidy table lies on or, for irregular visits, the usual one that suits it best."""
    if table.empty:
        raise InputError("There are no observations to make a time grid from.")
    if len(table) > _ROWS_TO_INFER_FROM:
        stations = sorted(table["station"].unique())
        if len(stations) > 100:
            table = table[table["station"].isin(stations[:: len(stations) // 100])]
    times = _epoch_seconds(table["time"])
    seconds = parse_step(step) if step else _typical_step(_gaps(table, times))
    times, counts = _tally(times)
    if seconds % DAY and seconds % MONTH:
        return Grid(seconds, _phase(times, counts, seconds, share=0.5, otherwise=0))
    clock = _phase(times, counts, DAY, share=0.8, otherwise=DAY - 1)
    days = Grid(DAY, clock).index_of(times.astype("datetime64[s]"))
    if seconds % MONTH:
        period = seconds // DAY
        return Grid(seconds, clock + DAY * _phase(days, counts, period, 0.5, _FIRST_SUNDAY % period))
    months, period = _month_numbers(days * DAY), seconds // MONTH
    day_counts = np.bincount(days - _first_days(months) + 1, counts)
    day = int(day_counts.argmax()) if day_counts.max() >= 0.8 * counts.sum() else LAST_DAY
    return Grid(seconds, clock, _phase(months, counts, period, 0.5, period - 1), day)


def _gaps(table: pd.DataFrame, times: Int64[np.ndarray, " n"]) -> Int64[np.ndarray, " gap"]:
    """Seconds between the successive times of each series."""
    stations, variables = (pd.Categorical(table[name]).codes for name in ("station", "variable"))
    gaps = []
    for variable in pd.unique(variables):
        rows = variables == variable
        station, time = stations[rows], times[rows]
        order = np.lexsort((time, station))
        gap = np.diff(time[order])
        gaps.append(gap[(gap > 0) & (np.diff(station[order]) == 0)])
    return np.concatenate(gaps)


def _typical_step(gaps: Int64[np.ndarray, " gap"]) -> int:
    if not len(gaps):
        raise InputError(
            "No series has observations at two different times, so there is no time step. "
            "Use a file with a history for each station."
        )
    lengths, counts = _tally(gaps)
    commonest = int(lengths[counts.argmax()])
    regular = counts[lengths % commonest == 0].sum() >= 0.9 * len(gaps) and counts.max() >= max(3, len(gaps) / 4)
    if regular and commonest not in (31 * DAY, 61 * DAY, 92 * DAY, 365 * DAY):
        return commonest
    return parse_step(nearest_usual_step(float(np.median(gaps))))


def _phase(
    times: Int64[np.ndarray, " n"], counts: Int64[np.ndarray, " n"], period: int, share: float, otherwise: int
) -> int:
    """The place in `period` that holds over `share` of the data, or that ends a tight cluster."""
    phases, which = np.unique(times % period, return_inverse=True)
    weights = np.bincount(which, counts) / counts.sum()
    silence_after = np.diff(phases, append=phases[0] + period)
    counts_days = period < MINUTE
    # A cluster as wide as office hours says little about when the next visit will end.
    is_tight = period - silence_after.max() <= period / (2 if counts_days else 12)
    if weights.max() > (0.95 if is_tight and not counts_days else share):
        return int(phases[weights.argmax()])
    return int(phases[silence_after.argmax()]) if is_tight else otherwise


def _tally(numbers: Int64[np.ndarray, " n"]) -> tuple[Int64[np.ndarray, " k"], Int64[np.ndarray, " k"]]:
    counts = pd.Series(numbers).value_counts(sort=False).sort_index()
    return counts.index.to_numpy(), counts.to_numpy()


def _epoch_seconds(times: Any) -> Int64[np.ndarray, " n"]:
    microseconds = np.atleast_1d(np.asarray(times, "datetime64[us]")).view(np.int64)
    return -(-microseconds // 1_000_000)


def _month_numbers(seconds: Int64[np.ndarray, " n"]) -> Int64[np.ndarray, " n"]:
    return seconds.astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)


def _first_days(months: Int64[np.ndarray, " n"]) -> Int64[np.ndarray, " n"]:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
