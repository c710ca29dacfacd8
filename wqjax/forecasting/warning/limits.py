"""Limits as users give them, resolved by variable, tier and station."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wqjax.data import Observations, Variable, convert, describe_variables, find_variable
from wqjax.data.observations import without_depth
from wqjax.data.vocabulary import find_indicator
from wqjax.errors import InputError
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.warning.index import INDEX, class_objective, means_index, with_index, with_trained_index
from wqjax.forecasting.warning.readings import Range
from wqjax.indices.gb3838 import WaterBody, class_limits, graded_indicators
from wqjax.indices.objectives import Objective, parse_objective

_CLASS = re.compile(r"(?i)\s*(?:gb\s*-?3838\W*)?(?:class\W*)?([IV]+)\s*")
_TIER = re.compile(r"(?s)(?:\s*(\w+):\s)?(.*)")


class Ends(NamedTuple):
    """Inclusive, in the variable's own unit. `name` is what the user calls their tier."""

    lower: float | None = None
    upper: float | None = None
    name: str = ""

    def __str__(self) -> str:
        return " and ".join(f"{sign} {end:g}" for sign, end in zip("≥≤", self[:2], strict=True) if end is not None)


@dataclass(frozen=True)
class Limit:
    """One tier of a variable's limits, counted from the strictest: the `usual` ends, and some stations' own."""

    variable: Variable
    tier: int
    usual: Ends
    by_station: Mapping[str, Ends]
    on_means: bool = False

    def ends_at(self, station: str) -> Ends:
        """A place's limit holds at all its depths. Both ends are None where the station has no such tier."""
        return self.by_station.get(station, self.by_station.get(without_depth(station), self.usual))

    def at(self, stations: Sequence[str]) -> Range:
        lower, upper = np.array([self.ends_at(each)[:2] for each in stations], float).reshape(-1, 2).T
        return Range(lower, upper, self.on_means)

    def table(self, stations: Sequence[str]) -> pd.DataFrame:
        """A row for each of `stations` that has this limit."""
        ends, allowed = [self.ends_at(each) for each in stations], self.at(stations)
        columns = {
            "station": pd.array(list(stations), dtype="str"),
            "variable": self.variable.name,
            "tier": self.tier,
            "tier_name": pd.array([each.name for each in ends], dtype="str"),
            "limit": pd.array(list(map(str, ends)), dtype="str"),
            "lower": allowed.lower,
            "upper": allowed.upper,
            "unit": self.variable.unit or "",
        }
        return pd.DataFrame(columns)[allowed.applies].reset_index(drop=True)


def limits_for(config: ForecastConfig, variables: Sequence[Variable]) -> list[Limit]:
    limits = resolve_limits(config.limits, variables, config.water_body)
    return [replace(limit, on_means=config.limits_on == "means") for limit in limits]


def on_tasks(limits: Sequence[Limit], variables: Sequence[Variable]) -> Iterator[tuple[int, Limit]]:
    """The limits on `variables`, each with its variable's position."""
    tasks = {variable.name: task for task, variable in enumerate(variables)}
    return ((tasks[limit.variable.name], limit) for limit in limits if limit.variable.name in tasks)


def limit_table(limits: Sequence[Limit], stations: Sequence[str]) -> pd.DataFrame:
    return pd.concat([limit.table(stations) for limit in limits], ignore_index=True) if limits else pd.DataFrame()


def absent_stations(limits: Sequence[Limit], stations: Collection[str]) -> list[str]:
    """Those that have a limit of their own, but are not among `stations`."""
    return sorted({name for limit in limits for name in limit.by_station} - {*stations, *map(without_depth, stations)})


def resolve_limits(
    given: Sequence[str | Objective], variables: Sequence[Variable], water_body: WaterBody
) -> list[Limit]:
    """From objectives, and texts such as `DO>=5`, `act: DO>=2`, `6<=pH<=9`, `III` or `DOE II`."""
    wanted: dict[int, dict[str | None, list[Ends]]] = defaultdict(lambda: defaultdict(list))
    tasks: dict[str, int] = {}
    for each in given:
        if objective := _objective(each):
            if objective.variable not in tasks:
                tasks[objective.variable] = _task_of(objective, variables)
            task, ends = tasks[objective.variable], Ends(objective.lower, objective.upper, objective.tier)
            ends = in_own_unit(variables[task], ends, objective.unit) if objective.unit else ends
            wanted[task][objective.station].append(ends)
            continue
        name, text = _named(str(each))
        standard = class_limits(_CLASS.sub(r"\1", text).upper(), water_body)
        for indicator, task in graded_tasks(variables, water_body).items():
            wanted[task][None].append(in_own_unit(variables[task], Ends(*standard[indicator], name), None))
    return [limit for task in sorted(wanted) for limit in _limits_of(variables[task], wanted[task])]


def _limits_of(variable: Variable, wanted: dict[str | None, list[Ends]]) -> Iterator[Limit]:
    """A station's own limits take the place of the usual ones; those that name a tier, of that tier alone."""
    usual, tiers = wanted.pop(None, []), {}
    for station, own in wanted.items():
        names = {each.name for each in own}
        kept = [] if "" in names else [each for each in usual if each.name not in names]
        tiers[str(station)] = _tiers(variable, [*own, *kept])
    for number, (ends, *others) in enumerate(
        itertools.zip_longest(_tiers(variable, usual), *tiers.values(), fillvalue=Ends()), 1
    ):
        yield Limit(variable, number, ends, dict(zip(tiers, others, strict=True)))


def _tiers(variable: Variable, given: Sequence[Ends]) -> list[Ends]:
    """The highest minimum and the lowest maximum are one tier, the next of each another, and so on."""
    tiers = []
    for name in dict.fromkeys(each.name for each in given):
        lowers = {each.lower for each in given if each.name == name and each.lower is not None}
        uppers = {each.upper for each in given if each.name == name and each.upper is not None}
        pairs = itertools.zip_longest(sorted(lowers, reverse=True), sorted(uppers))
        tiers += [Ends(lower, upper, name) for lower, upper in pairs]

    def strictness(ends: Ends) -> tuple[float, float]:
        return -np.inf if ends.lower is None else ends.lower, -np.inf if ends.upper is None else -ends.upper

    for ends in tiers:
        if ends.lower is not None and ends.upper is not None and ends.lower > ends.upper:
            raise InputError(f"No value of {variable.name} is {ends}. Check the limits.")
    # Where a named tier repeats an unnamed one, the name stays.
    distinct = {ends[:2]: ends for ends in sorted(tiers, key=lambda ends: ends.name)}
    return sorted(distinct.values(), key=strictness, reverse=True)


def restated(given: str | Objective, old: Sequence[Variable], new: Sequence[Variable]) -> str | Objective:
    """A limit on the `old` variables, as the same limit on the same ones under other names and units."""
    if list(old) == list(new) or not (wanted := _objective(given)):
        return given
    task = _task_of(wanted, old)
    usual = find_indicator(old[task].indicator)
    unit = old[task].unit or (usual.unit if usual else None) if old[task].unit != new[task].unit else None
    return replace(wanted, variable=new[task].name, unit=wanted.unit or unit or None)


def names_a_class(given: Sequence[str | Objective]) -> bool:
    return not all(map(_objective, given))


def with_limited_index(
    observations: Observations, config: ForecastConfig, trained: Sequence[Variable] = ()
) -> tuple[pd.DataFrame, ForecastConfig]:
    """The table and settings to fit with: those given, and the DOE index if a limit is on it or it was `trained`."""
    names = {objective.variable for objective in map(_objective, config.limits) if objective}
    variables = describe_variables(observations.table) if names else ()
    if not any(means_index(name, variables) for name in names) or any(each.name == INDEX for each in variables):
        return with_trained_index(observations, trained), config
    targets = {"targets": [*config.targets, INDEX]} if config.targets and INDEX not in config.targets else {}
    return with_index(observations), config.resolve(config, targets)


def graded_tasks(variables: Sequence[Variable], water_body: WaterBody) -> dict[str, int]:
    """The position of each indicator that sets a class."""
    wanted, present = graded_indicators(water_body), {variable.indicator for variable in variables}
    if not present.intersection(wanted):
        raise InputError(f"A GB 3838 class limits {', '.join(wanted)}, and none of them is forecast here.")
    return {name: find_variable(variables, name) for name in wanted if name in present}


def in_own_unit(variable: Variable, ends: Ends, unit: str | None) -> Ends:
    """Without a `unit`, the ends are in the indicator's usual one."""
    lower, upper = (None if e is None else float(convert(e, unit, variable.unit, variable.indicator)) for e in ends[:2])
    return Ends(lower, upper, ends.name)


def _objective(given: str | Objective) -> Objective | None:
    """None for a GB 3838 class, which limits several variables."""
    if isinstance(given, Objective):
        return given
    name, text = _named(given)
    return None if _CLASS.fullmatch(text) else replace(class_objective(text) or parse_objective(text), tier=name)


def _named(text: str) -> tuple[str, str]:
    """The name of the tier, if any, and the rest."""
    return _TIER.sub(r"\1", text, count=1), _TIER.sub(r"\2", text, count=1)


def _task_of(objective: Objective, variables: Sequence[Variable]) -> int:
    names = [variable.name for variable in variables]
    if objective.variable == INDEX or means_index(objective.variable, variables):
        if INDEX not in names:
            raise InputError("This model does not forecast the DOE index. Give that limit when you fit one.")
        return names.index(INDEX)
    try:
        return find_variable(variables, objective.variable)
    except InputError:
        raise InputError(
            f"The limit on {objective.variable!r} must name one variable that is forecast: {', '.join(names)}."
        ) from None
