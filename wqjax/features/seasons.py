"""What a series did at the same point of earlier cycles: days for sub-daily data, years for the rest."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Int

from wqjax.data.grid import DAY, MONTH
from wqjax.features import gappy

YEAR = 12 * MONTH
MOST_DAYS, MOST_YEARS = 21, 10
# The last two days or the last year; the last week, or a smoothed mean of years; and the median of all cycles.
PATH_NAMES = [f"{cycles}_cycles_{kind}" for cycles in ("last", "recent", "all") for kind in ("change", "level")]


@dataclass(frozen=True)
class Cycle:
    """`steps` is the length of a cycle, which need not be whole."""

    steps: float
    daily: bool

    @classmethod
    def of(cls, step_seconds: int) -> "Cycle":
        daily = step_seconds < DAY
        return cls((DAY if daily else YEAR) / step_seconds, daily)

    @property
    def step_days(self) -> float:
        return (1 if self.daily else YEAR / DAY) / self.steps

    @property
    def most(self) -> int:
        """How many earlier cycles are still like this one."""
        return MOST_DAYS if self.daily else MOST_YEARS


class Seasons:
    """Some stations' series, averaged over `reach` steps each way."""

    def __init__(self, series: Float[np.ndarray, "time station task"], cycle: Cycle, reach: int = 0) -> None:
        self.cycle, self.reach = cycle, reach
        smooth = _box_mean(series, reach) if reach else series
        # A last step of NaN stands for every step outside the past.
        self.series = np.concatenate([smooth, np.full_like(smooth[:1], np.nan)]).transpose(1, 2, 0).copy()

    def earlier(
        self, time: Int[np.ndarray, " example"], station: Int[np.ndarray, " example"], leads: int
    ) -> Float[np.ndarray, "example task lead cycle"]:
        """The values whole cycles before leads 0 to `leads`, newest first, that the origin can know."""
        _, tasks, length = self.series.shape
        lead = np.arange(leads + 1)[:, None]
        skipped = np.maximum(np.ceil((lead + self.reach) / self.cycle.steps), 1)
        back = np.round(self.cycle.steps * (skipped + np.arange(self.cycle.most))).astype(int)
        steps = time[:, None, None] + lead - back
        starts = (station[:, None] * tasks + np.arange(tasks)) * length
        return self.series.ravel()[starts[..., None, None] + np.where(steps < 0, length - 1, steps)[:, None]]


class SeasonalPaths:
    """Forecasts that follow earlier cycles."""

    def __init__(self, series: Float[np.ndarray, "time station task"], cycle: Cycle) -> None:
        reaches = [0] if cycle.daily else [int(cycle.steps / 24), round(cycle.steps / 9)]
        self.cycle, self.seasons = cycle, [Seasons(series, cycle, reach) for reach in reaches]

    def __call__(
        self,
        time: Int[np.ndarray, " example"],
        station: Int[np.ndarray, " example"],
        anchor: Float[np.ndarray, "example task"],
        leads: int,
    ) -> tuple[Float[np.ndarray, "example task path lead"], Float[np.ndarray, "example task"]]:
        """Changes from the anchor, NaN where there is no earlier cycle, and the number of cycles seen.

        Paths follow `PATH_NAMES`, in pairs: one repeats the earlier change, the next returns to the earlier level.
        """
        sharp, *smooth = (seasons.earlier(time, station, leads) for seasons in self.seasons)
        if self.cycle.daily:
            views = [(sharp[..., :2], gappy.mean), (sharp[..., :7], gappy.median)]
        else:
            views = [(sharp[..., :1], gappy.mean), (smooth[0], gappy.mean)]
        paths = []
        for values, average in [*views, (sharp, gappy.median)]:
            paths += [
                average(values[:, :, 1:] - values[:, :, :1]),
                average(values[:, :, 1:]) - anchor[..., None],
            ]
        return np.stack(paths, axis=2), gappy.count(sharp[:, :, 1])


def _box_mean(series: Float[np.ndarray, "time *series"], reach: int) -> Float[np.ndarray, "time *series"]:
    def box_sum(terms: np.ndarray) -> np.ndarray:
        padding = [(reach + 1, reach)] + [(0, 0)] * (terms.ndim - 1)
        sums = np.cumsum(np.pad(terms, padding), axis=0, dtype=np.float64)
        return sums[2 * reach + 1 :] - sums[: len(terms)]

    counts = box_sum(~np.isnan(series))
    return (box_sum(gappy.filled(series)) / np.where(counts > 0, counts, np.nan)).astype(np.float32)
