"""Quality checks after IOOS QARTOD: gross range, spike, rate of change and flat line.

QARTOD has an operator set each threshold; here they come from each series' own earlier readings. No check looks at a
later reading, so one pass over a whole record serves every origin in it.
"""

from contextlib import suppress

import numpy as np
from jaxtyping import Bool, Float, Int, Int8, UInt8
from scipy.ndimage import median_filter

from wqjax.data.units import SENTINELS, convert
from wqjax.data.variables import Variable
from wqjax.data.vocabulary import PLAUSIBLE, find_indicator
from wqjax.errors import InputError

# A reading's flags are a sum of these. Only the first two drop it.
CODE, IMPOSSIBLE, SPIKE, DROPOUT, EXTREME, UNIT_JUMP, FLAT = (1 << bit for bit in range(7))
DROPPED = CODE | IMPOSSIBLE
# Too high to believe until the next reading agrees, so models do not see it.
UNCONFIRMED_EXTREME = SPIKE | EXTREME
# The first that applies names a reading.
REASONS = {
    CODE: "missing-value code",
    IMPOSSIBLE: "outside the physical range",
    FLAT: "flat line, as from a stuck sensor",
    UNIT_JUMP: "about 1,000 times off the earlier level, from a real event or a change of unit",
    DROPOUT: "sudden drop towards zero",
    SPIKE: "sudden jump, not yet confirmed by another reading",
    EXTREME: "extreme, but confirmed by the reading before",
}

CODES = np.array([*SENTINELS, 999, 999.9, 999.99, 9999.9, 9999.99], np.float32)
# How far under zero a sound instrument reads, in the indicator's usual unit.
ZERO_DRIFT = {"DO": 0.5, "DO-sat": 5, "turbidity": 5, "conductivity": 5, "SS": 5, "chlorophyll": 2, "pH": 0}
USUAL_DRIFT, TRACE_DRIFT = 0.2, 0.02

HABIT_READINGS, FEWEST_EARLIER = 40, 8
SPIKE_SPREADS, DROPOUT_RATIO, EXTREME_RATIO = 2.5, 8, 1_000
UNIT_RATIO, UNIT_TOLERANCE, LONGEST_EPISODE = 1_000, 2.5, 10_000
SHORTEST_FLAT, FLAT_CHANCE = 6, 1e-6
SHORTEST_FLICKER, LARGER_CHANGES = 12, 0.8
# These never hold still for long, so a flat line counts even where it is all that the series has shown.
ALWAYS_MOVING = ("DO", "DO-sat", "temperature", "conductivity")
# Water that freezes, dries up or loses its oxygen comes down to zero by degrees, and then does hold still.
RESTING_AT_ZERO, NEARLY_AT_REST = ("temperature", "flow", "DO", "DO-sat"), 0.2
BLOCK_READINGS = 500_000

Values = Float[np.ndarray, " reading"]
Flags = UInt8[np.ndarray, " reading"]
Runs = Int[np.ndarray, " run"]


def screened(values: Values, variable: Variable) -> tuple[Values, Flags]:
    """Each reading by itself: NaN for no-data codes and impossible values, and zero for slightly negative ones."""
    (lower, upper), indicator = variable.bounds, find_indicator(variable.indicator)
    if indicator and indicator.reversible:
        lower = -np.inf
    drift = 0.0
    if indicator and lower == 0:
        usual = ZERO_DRIFT.get(indicator.name, USUAL_DRIFT if indicator.name in PLAUSIBLE else TRACE_DRIFT)
        drift = _in_own_unit(usual, variable, otherwise=0)
    flags = np.zeros(len(values), np.uint8)
    flags[(values < lower - drift) | (values > upper) | ~np.isfinite(values)] = IMPOSSIBLE
    rows = _like_codes(values)
    highest = _plausible(variable)
    flags[rows[(values[rows] <= -999) | (flags[rows] > 0)]] = CODE
    # A high code may also mean that the reading passed the instrument's range.
    flags[rows[values[rows] > (highest if np.isfinite(highest) else 9_000)]] = CODE | SPIKE
    return np.where(flags > 0, np.nan, np.maximum(values, lower)), flags


def checked(
    values: Values, censored: Int8[np.ndarray, " reading"], series: Int[np.ndarray, " reading"], variable: Variable
) -> tuple[Values, Flags]:
    """A variable's readings, `screened` and judged against their series. They come by series, then in time order."""
    sound, flags = screened(values, variable)
    kept = np.flatnonzero(flags == 0)
    series = series[kept]
    starts = np.flatnonzero(np.diff(series, prepend=-1))
    block_starts = starts[np.unique(starts // BLOCK_READINGS, return_index=True)[1]]
    for rows, names in zip(np.split(kept, block_starts)[1:], np.split(series, block_starts)[1:], strict=True):
        firsts = np.flatnonzero(np.diff(names, prepend=-1))
        lengths = np.diff(firsts, append=len(rows))
        first, end = np.repeat(firsts, lengths), np.repeat(firsts + lengths, lengths)
        readings, signs = sound[rows], censored[rows]
        # A non-detect, or a negative reading that stands for zero, says only that the value is low.
        measured = (signs >= 0) & (readings == values[rows])
        found = _jumps(readings, measured, first, end, variable)
        found[_flat_lines(readings, measured & (signs == 0), first, variable)] |= FLAT
        flags[rows] = found
    sound[flags & DROPPED > 0] = np.nan
    return sound, flags


def unconfirmed_extremes(flags: UInt8[np.ndarray, "*shape"]) -> Bool[np.ndarray, "*shape"]:
    return np.asarray(flags & UNCONFIRMED_EXTREME == UNCONFIRMED_EXTREME)


def reasons(flags: Int[np.ndarray, " reading"]) -> np.ndarray:
    return np.select([flags & flag > 0 for flag in REASONS], np.array(list(REASONS.values()), object)[:, None], "")


def treatments(flags: Flags) -> np.ndarray:
    cases = {
        "dropped": flags & DROPPED > 0,
        "not used by models": unconfirmed_extremes(flags),
        "not trained on": flags & EXTREME > 0,
    }
    return np.select(list(cases.values()), list(cases), "kept")


def _flat_lines(
    values: Values, exact: Bool[np.ndarray, " reading"], first: Int[np.ndarray, " reading"], variable: Variable
) -> Bool[np.ndarray, " reading"]:
    """Readings that hold still, from where that has lasted too long for their series' habits. Bounds end a run."""
    index, held = np.arange(len(values)), np.where(exact, values, np.nan)
    starts = np.flatnonzero((np.diff(held, prepend=np.nan) != 0) | (index == first))
    lengths = np.diff(starts, append=len(values))
    flat_from = np.minimum(
        _too_long_equal(values, starts, lengths, first, variable),
        _too_long_flickering(values, held[starts], starts, lengths, first),
    )
    if variable.indicator in RESTING_AT_ZERO:
        runs = np.flatnonzero(flat_from < starts + lengths)
        earlier = np.abs(_earlier(values, starts[runs], first))
        size = np.fmax.reduce(earlier, axis=1)
        settled = (np.abs(values[starts[runs]]) <= size / 50) & (earlier[:, -1] <= size * NEARLY_AT_REST)
        flat_from[runs[settled]] = np.inf
    return np.asarray(index >= np.repeat(flat_from, lengths))


def _too_long_equal(
    values: Values, starts: Runs, lengths: Runs, first: Int[np.ndarray, " reading"], variable: Variable
) -> Float[np.ndarray, " run"]:
    """For each run of equal readings, the reading from which it is a flat line."""
    known_habit = starts - first[starts] >= (0 if variable.indicator in ALWAYS_MOVING else FEWEST_EARLIER // 2)
    judged = np.flatnonzero((lengths >= SHORTEST_FLAT) & known_habit)
    changes = np.abs(np.diff(_earlier(values, starts[judged], first)))
    # A change of one last digit counts as half a repeat, since the series is then too steady for its resolution.
    repeats = (changes == 0).sum(axis=1) + (changes < 1.5 * _least(changes)[:, None]).sum(axis=1)
    share = (repeats / 2 + 1) / (np.isfinite(changes).sum(axis=1) + 2)
    flat_from = np.full(len(starts), np.inf)
    flat_from[judged] = starts[judged] + np.maximum(SHORTEST_FLAT - 1, np.log(FLAT_CHANCE) / np.log(share))
    return flat_from


def _too_long_flickering(
    values: Values, levels: Float[np.ndarray, " run"], starts: Runs, lengths: Runs, first: Int[np.ndarray, " reading"]
) -> Float[np.ndarray, " run"]:
    """The same for runs that take turns at two levels, which lie closer than most of the series' earlier changes."""
    runs = np.arange(len(starts))
    goes_back = (levels == np.roll(levels, 2)) & (runs >= 2) & (first[starts] == np.roll(first[starts], 2))
    began = starts[(np.maximum.accumulate(runs * ~goes_back) - 1).clip(0)]
    gap = np.abs(np.diff(levels, prepend=np.nan))
    judged = np.flatnonzero((starts + lengths - began >= SHORTEST_FLICKER) & (began - first[starts] >= FEWEST_EARLIER))
    changes = np.abs(np.diff(_earlier(values, began[judged], first)))
    larger = (changes > 1.5 * gap[judged, None]).sum(axis=1)
    flickering = judged[larger >= LARGER_CHANGES * np.isfinite(changes).sum(axis=1)]
    flat_from = np.full(len(starts), np.inf)
    flat_from[flickering] = began[flickering] + SHORTEST_FLICKER - 1
    return flat_from


def _jumps(
    values: Values,
    measured: Bool[np.ndarray, " reading"],
    first: Int[np.ndarray, " reading"],
    end: Int[np.ndarray, " reading"],
    variable: Variable,
) -> Flags:
    """Readings that leap out of their series' recent range, and those that then stay out."""
    flags, previous, plausible = np.zeros(len(values), np.uint8), np.roll(values, 1), _plausible(variable)
    position, change = np.arange(len(values)) - first, np.abs(values - previous)
    # A short past is no guide, so only the unbelievable counts there.
    early = np.flatnonzero((position < FEWEST_EARLIER) & (values > 10 * plausible) & measured)
    flags[early] = np.where((position[early] > 0) & (previous[early] > 10 * plausible), EXTREME, UNCONFIRMED_EXTREME)

    trailing_change = median_filter(change, 7, origin=3)
    abrupt = (change > 4 * trailing_change) & (change > np.abs(previous) / 10)
    abrupt |= (values >= 0) & (values < previous / DROPOUT_RATIO)
    rows = np.flatnonzero(abrupt & measured & (position >= FEWEST_EARLIER))
    value, before = values[rows], previous[rows]
    window = np.sort(_earlier(values, rows, first))
    ranks = (np.minimum(position[rows], HABIT_READINGS)[:, None] - 1) * np.array([0.1, 0.5, 0.9])
    low, level, high = np.take_along_axis(window, ranks.round().astype(int), axis=1).T
    resolution = _least(np.diff(window))
    least_spread = np.where(resolution > 0, np.maximum(resolution, np.abs(level) / 20), np.abs(level))
    margin = SPIKE_SPREADS * np.maximum(high - low, least_spread)
    # Bacteria and solids swing by ratios, so a reading must also be far out on that scale.
    swing = np.where((low >= 0) & (high > 0), high / np.maximum(low, high / 30).clip(1e-30), 1) ** 2
    ceiling, near_zero = np.maximum(high + margin, high * swing), low / np.maximum(swing, DROPOUT_RATIO)
    up = (value > ceiling) & (change[rows] > margin)
    down = (value < low - margin) & (change[rows] > margin)
    dropout = (value >= 0) & (value < low / DROPOUT_RATIO)
    dropout &= down | (np.where(value == 0, resolution, value) < near_zero)
    if variable.indicator in RESTING_AT_ZERO:
        dropout &= before > high * NEARLY_AT_REST
    confirmed = np.where(up, before > ceiling, (before < low - margin) | (dropout & (before < near_zero)))
    flags[rows[(up | down | dropout) & ~confirmed]] |= SPIKE

    extreme = np.maximum(plausible, ceiling) if np.isfinite(plausible) else EXTREME_RATIO * np.abs(high)
    extreme[extreme == 0] = np.inf  # no rise from nothing but zeros has a ratio
    grave = dropout | (up & ((value > extreme) | ((level > 0) & (value > level * UNIT_RATIO / UNIT_TOLERANCE))))
    coded = _like_codes(np.where(up | down, value, 0))
    grave[coded] = True
    last_start, last_end, last_level = 0, 0, 1.0
    for each in np.flatnonzero(grave):
        start = rows[each]
        following = values[start : min(end[start], start + LONGEST_EPISODE)]
        if len(_like_codes(following[:1])):
            flags[start : start + _leading(following == following[0])] = CODE | SPIKE
        elif start == last_end and last_level / 3 <= following[0] <= last_level * 3:
            flags[start] = 0  # back to the level before the last episode
        elif start >= min(last_end, last_start + HABIT_READINGS) or up[each]:
            stays = following > ceiling[each] if up[each] else following < low[each] / (DROPOUT_RATIO / 2)
            last_start, last_end, last_level = start, start + _leading(stays), level[each]
            flags[start:last_end] |= _episode(values[start:last_end], level[each], extreme[each], up[each])
    return np.where(measured, flags, np.uint8(0))


def _episode(values: Values, level: float, extreme: float, up: bool) -> Flags:
    """The flags of readings that stay far from `level`. In time they are the new normal, unless the unit changed."""
    flags = np.zeros(len(values), np.uint8)
    flags[:HABIT_READINGS] = EXTREME * (values[:HABIT_READINGS] > extreme) if up else DROPOUT
    if level > 0:
        log_ratio = np.cumsum(np.log((values / level).clip(1e-30))) / np.arange(1, len(values) + 1)
        like_unit = np.abs(np.abs(log_ratio) - np.log(UNIT_RATIO)) < np.log(UNIT_TOLERANCE)
        flags[1:][like_unit[1:]] |= UNIT_JUMP
    return flags


def _earlier(
    values: Values, rows: Int[np.ndarray, " row"], first: Int[np.ndarray, " reading"]
) -> Float[np.ndarray, "row earlier"]:
    """The readings before each row, and NaN before the start of its series."""
    earlier = rows[:, None] - np.arange(HABIT_READINGS, 0, -1)
    return np.where(earlier >= first[rows, None], values[earlier.clip(0)], np.nan)


def _least(changes: Float[np.ndarray, "row earlier"]) -> Float[np.ndarray, " row"]:
    """The smallest change, which stands for the series' resolution; 0 where there is none."""
    return np.nan_to_num(np.where(changes > 0, changes, np.inf).min(axis=1), posinf=0)


def _leading(holds: Bool[np.ndarray, " reading"]) -> int:
    return len(holds) if holds.all() else int(holds.argmin())


def _like_codes(values: Values) -> Int[np.ndarray, " row"]:
    sizes = np.abs(values)
    rows = np.flatnonzero((sizes >= 99) & (sizes < 1e6))
    return rows[np.isin(values[rows].astype(np.float32), CODES)]


def _plausible(variable: Variable) -> float:
    """The highest plausible reading; infinite where it is unknown."""
    return _in_own_unit(PLAUSIBLE.get(variable.indicator or "", np.inf), variable, otherwise=np.inf)


def _in_own_unit(amount: float, variable: Variable, otherwise: float) -> float:
    if np.isfinite(amount):
        with suppress(InputError):
            return float(convert(amount, None, variable.unit, variable.indicator))
    return otherwise
