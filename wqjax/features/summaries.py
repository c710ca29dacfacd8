"""A series' recent past at an origin: its last value, its local scale, and statistics of how it has been behaving."""

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from wqjax.features import gappy

SPAN = 120
# A series is reporting while it has an observation in this many steps up to the origin.
LOOK_BACK = 10

BySeries = Float[np.ndarray, "example task"]


class Histories:
    """The past of some stations, laid out so that any origin's last `SPAN` steps are one slice."""

    def __init__(self, series: Float[np.ndarray, "time station task"]) -> None:
        self.latest = gappy.latest_step(~np.isnan(series))
        recent = np.arange(len(series), dtype=np.int32)[:, None, None] - self.latest < LOOK_BACK
        held = np.where(recent, np.take_along_axis(series, np.maximum(self.latest, 0), axis=0), np.nan)
        self.values = _newest_first(series)
        self.changes = _newest_first(series - np.concatenate([np.full_like(held[:1], np.nan), held[:-1]]))


class Recent:
    """The `SPAN` steps up to each series' last observation, newest first. Statistics take the first `span` of them.

    Attributes:
        anchor: The last observed value. Models forecast the change from it.
        scale: The unit of that change: the mean size of recent changes, plus a floor.
        offsets, changes: The values less the anchor, and the changes from step to step, in that unit.
        age: Steps from the last observation to the origin.
    """

    def __init__(
        self,
        histories: Histories,
        time: Int[np.ndarray, " example"],
        station: Int[np.ndarray, " example"],
        centre: Float[np.ndarray, " task"],
        usual_change: Float[np.ndarray, " task"],
    ) -> None:
        latest = histories.latest[time, station]
        where = (station[:, None], np.arange(latest.shape[1]), len(histories.latest) - 1 - latest)
        values, changes = histories.values[where], histories.changes[where]
        self.anchor = gappy.filled(values[..., 0], centre)
        self.age = np.minimum(time[:, None] - latest, 2 * LOOK_BACK).astype(np.float32)

        # One spike must not set the scale for the next hundred steps.
        cap = 3 * gappy.filled(gappy.quantiles(np.abs(changes), 0.9)) + 0.3 * usual_change[:, None]
        capped, size = changes.clip(-cap, cap), np.broadcast_to(usual_change, self.anchor.shape)
        self._sizes = {}
        for span in (SPAN, 24, 6):  # each leans on the longer one where it has few changes of its own
            sizes = np.abs(capped[..., :span])
            size = self._sizes[span] = (gappy.total(sizes) + size) / (gappy.count(sizes) + 1)
        self.scale = sum(self._sizes.values()) / 3 + 0.03 * usual_change

        unit = self.scale[..., None]
        self.offsets, self.changes = (values - self.anchor[..., None]) / unit, changes / unit
        self._capped = gappy.filled(capped / unit)
        self._quantiles: dict[int, np.ndarray] = {}

    def quantile(self, span: int, level: float = 0.5) -> BySeries:
        """Of the offsets, at 0.1, 0.5 or 0.9."""
        levels = (0.1, 0.5, 0.9)
        if span not in self._quantiles:
            self._quantiles[span] = gappy.quantiles(self.offsets[..., :span], *levels)
        return self._quantiles[span][..., levels.index(level)]

    def smoothed(self, memory: float) -> BySeries:
        offsets, weights = self.offsets[..., :24], memory ** np.arange(24, dtype=np.float32)
        return gappy.total(offsets * weights) / gappy.total((offsets == offsets) * weights).clip(1)

    def change_size(self, span: int) -> BySeries:
        """The mean size of changes. Over the spans that set the scale, spikes are capped."""
        if span in self._sizes:
            return self._sizes[span] / self.scale
        return gappy.mean(np.abs(self.changes[..., :span]))

    def median_change_size(self, span: int) -> BySeries:
        return gappy.median(np.abs(self.changes[..., :span]))

    def scatter(self, span: int) -> BySeries:
        return gappy.mean(np.abs(self.offsets[..., :span] - self.quantile(span)[..., None]))

    def autocorrelation(self, span: int, lag: int) -> BySeries:
        """Of the changes."""
        recent = self._capped[..., :span]
        products = np.einsum("...i,...i->...", recent[..., lag:], recent[..., : max(span - lag, 0)])
        return products / (np.einsum("...i,...i->...", recent, recent) + 2)

    def drift(self, span: int, lag: int) -> BySeries:
        """The log ratio of a change over `lag` steps to one over a single step. It is near 0 for pure noise."""
        values = self.offsets[..., :span].clip(-15, 15)
        far, near = (gappy.mean(np.abs(values[..., each:] - values[..., :-each])) + 0.1 for each in (lag, 1))
        return np.log(far / near)

    def readings(self, span: int) -> BySeries:
        return gappy.count(self.offsets[..., :span])

    def share_above(self, span: int) -> BySeries:
        """The share of values over the last one, less the share under it."""
        return gappy.mean(np.sign(self.offsets[..., :span]))

    def share_rising(self, span: int) -> BySeries:
        return gappy.mean(np.sign(self.changes[..., :span]))

    def share_repeated(self, span: int) -> BySeries:
        return gappy.mean(1 - np.abs(np.sign(self.changes[..., :span])))


def _newest_first(
    series: Float[np.ndarray, "time station task"],
) -> Float[np.ndarray, "station task end span"]:
    padded = np.full((*series.shape[1:], len(series) + SPAN), np.nan, np.float32)
    padded[..., : len(series)] = series[::-1].transpose(1, 2, 0)
    return sliding_window_view(padded, SPAN, axis=-1)
