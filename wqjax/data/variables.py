"""The variables of a tidy table: their physical ranges, and which one a name means."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wqjax.data.units import SENTINELS, convert
from wqjax.data.vocabulary import find_indicator, folded, interpret, sort_key
from wqjax.errors import InputError


@dataclass(frozen=True)
class Variable:
    """A measured quantity: the user's name for it, wqjax's name where known, and its physical range."""

    name: str
    indicator: str | None = None
    unit: str | None = None
    lower: float | None = None
    upper: float | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The physical range, with infinities for open ends."""
        return -np.inf if self.lower is None else self.lower, np.inf if self.upper is None else self.upper


def describe_variables(table: pd.DataFrame) -> tuple[Variable, ...]:
    """The variables of a tidy table, by name, with their physical range in the table's own unit."""
    firsts = table[["variable", "indicator", "unit"]].iloc[np.flatnonzero(~table["variable"].duplicated())]
    described = []
    for name, indicator, unit in firsts.astype(object).fillna("").itertuples(index=False):
        lower, upper = _physical_range(indicator, unit)
        if (entry := find_indicator(indicator)) and entry.reversible:
            values = table.loc[table["variable"] == name, "value"]
            lower = lower if values[values < 0].isin(SENTINELS).all() else None
        described.append(Variable(name, indicator or None, unit or None, lower, upper))
    return tuple(sorted(described, key=lambda variable: sort_key(variable.name)))


def find_variable(variables: Sequence[Variable], name: str) -> int:
    """The position of the variable that a user means by its name in the file or by its indicator."""
    matches = _matches(variables, name, interpret(name).indicator)
    if len(matches) == 1:
        return matches[0]
    choices = ", ".join(
        variable.name + (f" [{variable.indicator}]" if variable.indicator not in (None, variable.name) else "")
        for variable in ([variables[match] for match in matches] or variables)
    )
    problem = "could mean several variables" if matches else "is not a variable of this data"
    raise InputError(f"{name!r} {problem}. Choose from: {choices}.")


def match_variables(own: Sequence[Variable], wanted: Sequence[Variable]) -> dict[int, int]:
    """For each wanted variable that the table has, its position among the table's own."""
    positions = {variable.name: position for position, variable in enumerate(own)}
    wanted_names = {variable.name for variable in wanted}
    spare = [variable for variable in own if variable.name not in wanted_names]
    sources = {}
    for position, variable in enumerate(wanted):
        if variable.name in positions:
            sources[position] = positions[variable.name]
            continue
        alike = [other for other in spare if other.indicator == variable.indicator]
        names = [alike[match].name for match in _matches(alike, variable.name, variable.indicator)]
        if len(names) > 1:
            raise InputError(
                f"The model's {variable.name!r} could be any of {', '.join(names)}. "
                f"Rename the right column to {variable.name!r}."
            )
        if names:
            sources[position] = positions[names[0]]
    return sources


def _matches(variables: Sequence[Variable], name: str, indicator: str | None) -> list[int]:
    """Positions of the variables that fit best: by name, by indicator, then by name without a unit."""
    quantity = interpret(name).quantity
    for fits in (
        [variable.name == name for variable in variables],
        [folded(variable.name) == folded(name) for variable in variables],
        [bool(indicator) and variable.indicator == indicator for variable in variables],
        # Oxygen in % is not what a limit on DO means.
        [interpret(each.name).quantity == quantity and not (indicator and each.indicator) for each in variables],
    ):
        if any(fits):
            return np.flatnonzero(fits).tolist()
    return []


def _physical_range(indicator: str, unit: str) -> list[float | None]:
    entry = find_indicator(indicator)
    if entry is None:
        return [None, None]
    try:
        # Zero is zero in every unit but a temperature's, and no temperature has it as a bound.
        return [float(convert(end, None, unit, indicator)) if end else end for end in entry.range]
    except InputError:
        return [0.0 if end == 0 else None for end in entry.range]
