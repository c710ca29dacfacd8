"""The cycles that a variable shows in its training rows, such as tides and the working week."""

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from wqjax.data.grid import DAY, HOUR, WEEK
from wqjax.features import gappy
from wqjax.features.seasons import YEAR

MOST_PERIODS, MOST_STEPS, MOST_STATIONS = 4, 16_384, 32
FEWEST_READINGS, FEWEST_CYCLES = 30, 6
OVERSAMPLING, BACKGROUND_BINS = 8, 31
# In seconds: the week's harmonics, then the tidal constituents M2, M4, M6, N2, O1 and the lunar day. A peak near one of
# these is taken to be it, since a period that is slightly off drifts out of phase over the years.
KNOWN_PERIODS = np.array(
    [WEEK / harmonic for harmonic in range(1, 16)]
    + [HOUR * hours for hours in (12.4206012, 6.2103006, 4.1402004, 12.6583482, 25.8193417, 24.8412024)]
)
# How many times the background a peak must be: at a known period, the same at a lone station, and at any other.
KNOWN_PEAK, LONE_PEAK, OTHER_PEAK = 7, 11, 20


def calendar_periods(step_seconds: int, span_seconds: float) -> list[float]:
    """In steps: the day or the year with its harmonics, and the year too where sub-daily data spans one."""
    cycles = [DAY, DAY / 2, DAY / 3] if step_seconds < DAY else [YEAR, YEAR / 2, YEAR / 3]
    if step_seconds < DAY and span_seconds >= YEAR:
        cycles.append(YEAR)
    return [cycle / step_seconds for cycle in cycles if cycle >= 2 * step_seconds]


def find_periods(series: Float[np.ndarray, "time station"], step_seconds: int) -> list[float]:
    """In steps: the calendar's periods, then the strongest other peaks in the spectrum of the stations' changes."""
    calendar = calendar_periods(step_seconds, len(series) * step_seconds)
    values = series[-MOST_STEPS:, :: -(-series.shape[1] // MOST_STATIONS)]
    values = values[:, gappy.count(values.T) >= FEWEST_READINGS]
    if not values.size:
        return calendar
    frequencies, power, height = _spectrum(values)
    neighbourhood = sliding_window_view(np.pad(power, OVERSAMPLING), 2 * OVERSAMPLING + 1)
    peaks = (power == neighbourhood.max(axis=1)) & (frequencies * len(values) >= FEWEST_CYCLES)
    peaks &= height > (KNOWN_PEAK if values.shape[1] > 1 else LONE_PEAK)

    periods, known, resolution = list(calendar), step_seconds / KNOWN_PERIODS, 1 / len(values)
    for peak in sorted(np.flatnonzero(peaks), key=lambda peak: -power[peak]):
        nearest = known[np.abs(known - frequencies[peak]).argmin()]
        is_known = abs(nearest - frequencies[peak]) < 0.7 * resolution
        frequency = nearest if is_known else frequencies[peak]
        # A strong cycle has side lobes, whose power falls with the square of their distance.
        distances = np.abs(frequency - 1 / np.array(periods)) / resolution
        taken = np.interp(1 / np.array(periods), frequencies, power)
        is_new = ((distances > 1.5) & (power[peak] * distances**2 > taken / 2)).all()
        if is_new and (is_known or height[peak] > OTHER_PEAK):
            periods.append(float(1 / frequency))
    return periods[: len(calendar) + MOST_PERIODS]


def _spectrum(values: Float[np.ndarray, "time station"]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Frequencies in cycles a step, the stations' mean power at each, and that over the power around it."""
    changes = gappy.filled(np.diff(gappy.held(values), axis=0))
    # Squashed, or one storm would spread its power over every frequency.
    changes = np.arcsinh(changes / (2 * np.abs(changes).sum(axis=0) / (changes != 0).sum(axis=0).clip(1) + 1e-30))
    changes -= changes.mean(axis=0)
    size = OVERSAMPLING * 2 ** int(np.ceil(np.log2(len(values))))
    power = (np.abs(np.fft.rfft(changes, size, axis=0)) ** 2 / ((changes**2).sum(axis=0) + 1e-30)).mean(axis=1)
    spacing = size // len(values)
    independent = np.pad(power[::spacing], BACKGROUND_BINS // 2, mode="reflect")
    background = np.median(sliding_window_view(independent, BACKGROUND_BINS), axis=1).repeat(spacing)
    return np.fft.rfftfreq(size), power, power / (background[: len(power)] + 1e-30)
