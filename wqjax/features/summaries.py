"""Summaries of a series' recent past: its last value, its local scale, and how it has been behaving."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

from wqjax.features import gappy

SPAN = 120
MEDIAN_SPANS = (3, 6, 12, 30, SPAN)
# A series is reporting while it has an observation in this many steps up to the origin.
LOOK_BACK = 10


class Summary(NamedTuple):
    """What is known of each series at an origin.

    Attributes:
        anchor: The last observed value. Models forecast the change from it.
        scale: The unit of that change: the mean size of recent changes, plus a floor.
        levels: Values that the series might return to, as changes in that unit.
        unrest: How the latest changes compare with the scale.
    """

    anchor: Float[np.ndarray, "example task"]
    scale: Float[np.ndarray, "example task"]
    context: Float[np.ndarray, "example task feature"]
    levels: Float[np.ndarray, "example task level"]
    unrest: Float[np.ndarray, "example task span"]


class Histories:
    """The past of some stations, laid out so that any origin's last `SPAN` steps are one slice."""

    def __init__(self, series: Float[np.ndarray, "time station task"]) -> None:
        self.latest = gappy.latest_step(~np.isnan(series))
        recent = np.arange(len(series), dtype=np.int32)[:, None, None] - self.latest < LOOK_BACK
        held = np.where(recent, np.take_along_axis(series, np.maximum(self.latest, 0), axis=0), np.nan)
        self.values = _newest_first(series)
        self.changes = _newest_first(series - np.concatenate([np.full_like(held[:1], np.nan), held[:-1]]))

    def summarise(
        self,
        time: Int[np.ndarray, " example"],
        station: Int[np.ndarray, " example"],
        centre: Float[np.ndarray, " task"],
        usual_change: Float[np.ndarray, " task"],
        cycle: int | None,
    ) -> Summary:
        """Spans end at each series' last observation. `cycle` is the steps in a day, for sub-daily data."""
        latest = self.latest[time, station]
        where = (station[:, None], np.arange(latest.shape[1]), len(self.latest) - 1 - latest)
        values, changes = self.values[where], self.changes[where]
        anchor = gappy.filled(values[..., 0], centre)

        # One spike must not set the scale for the next hundred steps.
        cap = 3 * gappy.filled(gappy.quantiles(np.abs(changes), 0.9)) + 0.3 * usual_change[:, None]
        capped = changes.clip(-cap, cap)
        scales = [np.broadcast_to(usual_change, anchor.shape)]
        for span in (SPAN, 24, 6):  # each leans on the longer one where it has few changes of its own
            sizes = np.abs(capped[..., :span])
            scales.append((gappy.total(sizes) + scales[-1]) / (gappy.count(sizes) + 1))
        scale = sum(scales[1:]) / 3 + 0.03 * usual_change

        unit = scale[..., None]
        offsets, changes, capped = (values - anchor[..., None]) / unit, changes / unit, capped / unit
        short, long = (gappy.quantiles(offsets[..., :span], 0.5, 0.1, 0.9) for span in MEDIAN_SPANS[-2:])
        medians = [
            *(gappy.median(offsets[..., :span]) for span in MEDIAN_SPANS[:-2]),
            short[..., 0],
            long[..., 0],
        ]
        smoothed = [_smoothed(offsets[..., :24], memory) for memory in (0.5, 0.8)]
        unrest = _log_sizes(
            [
                np.abs(changes[..., 0]),
                gappy.mean(np.abs(changes[..., :3])),
                *(each / scale for each in scales[2:]),
            ]
        )
        age = np.minimum(time[:, None] - latest, 2 * LOOK_BACK).astype(np.float32)
        context = [
            np.arcsinh(np.stack(medians, axis=-1)),
            np.arcsinh(np.concatenate([short[..., 1:], long[..., 1:]], axis=-1)),
            unrest,
            _volatility(offsets, changes, medians),
            _memory(offsets, gappy.filled(capped), cycle),
            _evidence(offsets, changes, age),
        ]
        levels = np.stack(
            [*medians[:2], *map(tempered, medians[2:]), *smoothed, offsets[..., 1], offsets[..., 2]], axis=-1
        )
        return Summary(anchor, scale, gappy.filled(np.concatenate(context, axis=-1)), gappy.filled(levels), unrest)


def tempered(guide: Float[np.ndarray, "*shape"]) -> Float[np.ndarray, "*shape"]:
    """A guide to a level of long ago, drawn in where it is far: a series that crept away seldom jumps back."""
    return np.asarray(2 * np.arcsinh(guide / 2))


def _newest_first(
    series: Float[np.ndarray, "time station task"],
) -> Float[np.ndarray, "station task end span"]:
    padded = np.full((*series.shape[1:], len(series) + SPAN), np.nan, np.float32)
    padded[..., : len(series)] = series[::-1].transpose(1, 2, 0)
    return sliding_window_view(padded, SPAN, axis=-1)


def _smoothed(offsets: Float[np.ndarray, "*series span"], memory: float) -> Float[np.ndarray, "*series"]:
    weights = memory ** np.arange(offsets.shape[-1], dtype=np.float32)
    return gappy.total(offsets * weights) / gappy.total((offsets == offsets) * weights).clip(1)


def _log_sizes(sizes: list[Float[np.ndarray, "*series"]]) -> Float[np.ndarray, "*series size"]:
    return np.log(gappy.filled(np.stack(sizes, axis=-1), 1.0) + 0.1)


def _volatility(offsets: np.ndarray, changes: np.ndarray, medians: list[np.ndarray]) -> np.ndarray:
    """Typical sizes, which tell a calm series with spikes from a restless one."""
    typical_changes = [gappy.median(np.abs(changes[..., :span])) for span in MEDIAN_SPANS[1:]]
    scatter = [
        gappy.mean(np.abs(offsets[..., :span] - median[..., None]))
        for span, median in zip(MEDIAN_SPANS[1:4], medians[1:4], strict=True)
    ]
    return _log_sizes(typical_changes + scatter)


def _memory(offsets: np.ndarray, changes: np.ndarray, cycle: int | None) -> np.ndarray:
    """Whether changes have tended to reverse, carry on or repeat daily, and how they add up over steps."""

    def correlation(span: int, lag: int) -> np.ndarray:
        recent = changes[..., :span]
        products = np.einsum("...i,...i->...", recent[..., lag:], recent[..., : max(span - lag, 0)])
        return products / (np.einsum("...i,...i->...", recent, recent) + 2)

    def drift(span: int, lag: int) -> np.ndarray:
        return np.log(gappy.mean(np.abs(clipped[..., lag:span] - clipped[..., : span - lag])) + 0.1)

    clipped = offsets.clip(-15, 15)
    one_step = {span: drift(span, 1) for span in (30, SPAN)}
    columns = [correlation(24, 1), correlation(SPAN, 1), correlation(SPAN, 2)]
    columns += [correlation(span, cycle or span) for span in (24, SPAN)]
    columns += [drift(span, lag) - one_step[span] for span, lag in ((30, 3), (SPAN, 2), (SPAN, 6))]
    return 3 * np.stack(columns, axis=-1)


def _evidence(offsets: np.ndarray, changes: np.ndarray, age: np.ndarray) -> np.ndarray:
    """How much there is to go on, how old it is, and how the last value ranks in it."""
    directions = np.sign(changes[..., :24])
    columns = [np.log1p(age), 1 / np.sqrt(gappy.count(offsets) + 1), 2 * gappy.mean(1 - np.abs(directions))]
    columns += [2 - 2 * gappy.count(offsets[..., :span]) / span for span in MEDIAN_SPANS[2:]]
    columns += [1.5 * gappy.mean(np.sign(offsets[..., :span])) for span in (12, SPAN)]
    columns += [1.5 * gappy.mean(directions[..., :span]) for span in (4, 12)]
    return np.stack(columns, axis=-1)
