"""What is known at some origins, worked out when a feature first asks for it."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from jaxtyping import Float, Int

from wqjax.features import gappy
from wqjax.features.autoregression import Forecasts
from wqjax.features.seasons import SeasonalPaths, Seasons
from wqjax.features.summaries import LOOK_BACK, Histories, Recent
from wqjax.features.timeline import Timeline

LARGEST_GUIDE, LARGEST_COVARIATE = 100.0, 20.0
# Seasonal paths reach at least this far, whatever the horizon, since a tower reads this lead of them.
SEEN_LEADS = 3

T = TypeVar("T")


class lazy(Generic[T]):
    """`functools.cached_property` without its lock, which before Python 3.12 all instances and threads share."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type) -> T:
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value


class Block:
    """A few stations, whose past before step `end` is laid out once for all their origins."""

    def __init__(self, timeline: Timeline, stations: Int[np.ndarray, " station"], end: int) -> None:
        self.timeline, self.stations, self.series = timeline, stations, timeline.series[:end, stations]
        self.histories = Histories(self.series[..., : timeline.tasks])
        self.latest_covariate = gappy.latest_step(~np.isnan(self.series[..., timeline.tasks :]))
        self.autoregressions = [each.of_stations(stations) for each in timeline.autoregressions]

    @lazy
    def readings(self) -> Int[np.ndarray, "time station task"]:
        """How many each series has up to each step."""
        return np.cumsum(~np.isnan(self.series[..., : self.timeline.tasks]), axis=0, dtype=np.int32)

    @lazy
    def seasonal_paths(self) -> SeasonalPaths:
        return SeasonalPaths(self.series[..., : self.timeline.tasks], self.timeline.cycle)

    @lazy
    def network_seasons(self) -> Seasons:
        cycle, index = self.timeline.cycle, self.timeline.network_index[: len(self.series)]
        return Seasons(index[:, None], cycle, 0 if cycle.daily else int(cycle.steps / 24))


class Past:
    """Some origins of a block's stations. Changes are from `recent.anchor`, in units of `recent.scale`."""

    def __init__(self, block: Block, time: Int[np.ndarray, " example"], station: Int[np.ndarray, " example"]) -> None:
        self.block, self.timeline, self.time, self.station = block, block.timeline, time, station
        self.within, tasks, scaling = (
            np.searchsorted(block.stations, station),
            self.timeline.tasks,
            self.timeline.scaling,
        )
        self.centre, self.spread, self.usual_change = (
            scaling.centre[:tasks],
            scaling.spread[:tasks],
            scaling.change[:tasks],
        )
        self.recent = Recent(block.histories, time, self.within, self.centre, self.usual_change)

    @lazy
    def seasonal(self) -> tuple[Float[np.ndarray, "example task path lead"], Float[np.ndarray, "example task"]]:
        """The paths of `SeasonalPaths`, and the number of earlier cycles."""
        leads = max(self.timeline.horizon, SEEN_LEADS)
        paths, cycles = self.block.seasonal_paths(self.time, self.within, self.recent.anchor, leads)
        return gappy.filled(paths / self.recent.scale[..., None, None]).clip(-LARGEST_GUIDE, LARGEST_GUIDE), cycles

    @lazy
    def linear(self) -> Forecasts:
        """Those of the autoregressions, with a task axis after the examples'."""
        by_task = [forecast(self.time, self.within) for forecast in self.block.autoregressions]
        to_scale = (self.usual_change / self.recent.scale)[..., None]
        return Forecasts(*(np.stack(each, axis=1) * to_scale for each in zip(*by_task, strict=True)))

    def network_change(self, steps: int) -> Float[np.ndarray, "example task"]:
        index = self.timeline.network_index
        return np.asarray(index[self.time] - index[(self.time - steps).clip(0)])

    @lazy
    def network_season(self) -> Float[np.ndarray, "example task lead"]:
        """How the whole network moved over the horizon in earlier cycles."""
        index = self.block.network_seasons.earlier(self.time, np.zeros_like(self.time), self.timeline.horizon)
        return gappy.filled(gappy.mean(index[:, :, 1:] - index[:, :, :1]))

    @lazy
    def covariate(self) -> Float[np.ndarray, "example covariate"]:
        """Each one's last value; NaN where that is stale."""
        latest, tasks = self.block.latest_covariate[self.time, self.within], self.timeline.tasks
        last = self.block.series[latest.clip(0), self.within[:, None], tasks + np.arange(latest.shape[1])]
        return np.where(self.time[:, None] - latest < LOOK_BACK, last, np.nan)

    @lazy
    def anchor(self) -> Float[np.ndarray, "example series"]:
        usual = self.timeline.scaling.centre[self.timeline.tasks :]
        return np.concatenate([self.recent.anchor, gappy.filled(self.covariate, usual)], axis=1)

    @lazy
    def coming(self) -> Float[np.ndarray, "example known lead"]:
        """The covariates that are known in advance, over the horizon."""
        series, steps = self.timeline.series, self.time[:, None] + np.arange(1, self.timeline.horizon + 1)
        values = series[steps.clip(0, len(series) - 1), self.station[:, None], self._known]
        return np.where((steps < len(series))[..., None], values, np.nan).swapaxes(1, 2)

    @lazy
    def coming_moves(self) -> Float[np.ndarray, "example known lead"]:
        moves = (self.coming - self.anchor[:, self._known, None]) / self.timeline.scaling.change[self._known, None]
        return gappy.filled(moves).clip(-LARGEST_COVARIATE, LARGEST_COVARIATE)

    @lazy
    def coming_levels(self) -> Float[np.ndarray, "example known lead"]:
        scaling = self.timeline.scaling
        levels = (self.coming - scaling.centre[self._known, None]) / scaling.spread[self._known, None]
        return gappy.filled(levels).clip(-LARGEST_COVARIATE, LARGEST_COVARIATE)

    @property
    def _known(self) -> slice:
        return slice(self.timeline.series.shape[2] - self.timeline.known, None)
