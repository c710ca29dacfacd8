"""A variable without a unit is taken to be in the usual one, if its values fit that."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float64, Int

from wqjax.data.reading_log import ReadingLog
from wqjax.data.units import SENTINELS, UNKNOWN_UNIT
from wqjax.data.vocabulary import PLAUSIBLE, find_indicator, split_form
from wqjax.errors import InputError
from wqjax.reading.layouts.series import Series

_MOST_CELLS = 200_000
# Water conducts about 1,500 µS/cm for each part per thousand of salt, which is 1.5 in mS/cm.
_LEAST_PER_SALINITY = 15


def check_assumed_units(
    variables: list[Series],
    variable: Int[np.ndarray, " cell"],
    value: Float64[np.ndarray, " cell"],
    row: Int[np.ndarray, " cell"],
    time: np.ndarray,
    reading_log: ReadingLog,
) -> list[Series]:
    """The variables, with the unit of those that do not fit marked unknown, which stops any conversion.

    The earlier half of the readings decides, so that a spill, or a backtest's test period, has no say.
    """
    # A prime stride does not fall in step with the variables of a wide table.
    cells = slice(None, None, 1 if len(value) <= _MOST_CELLS else 31)
    variable, value, time = variable[cells], value[cells], time[row[cells]].astype(np.int64)

    def usual(position: int) -> tuple[float, float]:
        """The median and the upper decile."""
        own = np.flatnonzero(variable == position)
        own = own[~np.isnan(value[own]) & ~np.isin(value[own], SENTINELS)]
        if not len(own):
            return 0, 0
        earlier = value[own][time[own] <= np.median(time[own])]
        return np.quantile(earlier, 0.5, method="lower"), np.quantile(earlier, 0.9, method="higher")

    checked = list(variables)
    for position, each in enumerate(variables):
        entry = find_indicator(each.indicator)
        if not entry or not entry.fits or split_form(each.unit)[0]:
            continue
        (median, high), least = usual(position), entry.fits[0]
        if entry.name == "conductivity":
            salinities = [usual(other)[0] for other, its in enumerate(variables) if its.indicator == "salinity"]
            least = max([least, *(_LEAST_PER_SALINITY * salinity for salinity in salinities if salinity < 50)])
        # A pond in bloom may hold 30 mg/L of oxygen, but saturation seldom stays under 40%.
        is_supersaturated = entry.name == "DO" and high <= PLAUSIBLE["DO"]
        if least <= median <= entry.fits[1] or median <= 0 or is_supersaturated:
            continue
        problem = (
            f"{each.name!r} has no unit, and its values, around {median:g}, are too "
            f"{'high' if median > entry.fits[1] else 'low'} for {entry.name} in {entry.unit}. "
        )
        if entry.other_unit:
            place = reading_log.files[0] if len(reading_log.files) == 1 else "The files"
            raise InputError(f'{place}: {problem}Give its unit, as in --unit "{each.name}={entry.other_unit}".')
        reading_log.note(f'{problem}Nothing will convert or grade it until you add --unit "{each.name}=UNIT".')
        checked[position] = replace(each, unit=UNKNOWN_UNIT)
    return checked
