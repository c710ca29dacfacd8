"""Early warning: limits, the chance of breaking them, and the likely GB 3838 class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from wqjax.data import Variable, convert, find_variable
from wqjax.data.vocabulary import find_indicator
from wqjax.errors import InputError
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.warning.readings import Readings
from wqjax.indices.gb3838 import WaterBody, class_limits, graded_indicators
from wqjax.indices.grading import likely_class
from wqjax.indices.objectives import parse_objective
from wqjax.indices.samples import listing

_CLASS = re.compile(r"(?i)\s*(?:gb\s*-?3838\W*)?(?:class\W*)?([IV]+)\s*")


@dataclass(frozen=True)
class Limit:
    """The inclusive range in which a variable should stay, in its own unit: each reading, or each step's mean."""

    lower: float | None = None
    upper: float | None = None
    on_means: bool = False

    def __and__(self, other: "Limit") -> "Limit":
        lowers, uppers = ([end for end in ends if end is not None] for ends in zip(self.ends, other.ends, strict=True))
        return Limit(max(lowers, default=None), min(uppers, default=None))

    @property
    def ends(self) -> tuple[float | None, float | None]:
        return self.lower, self.upper

    def __str__(self) -> str:
        return " and ".join(f"{sign} {end:g}" for sign, end in zip("≥≤", self.ends, strict=True) if end is not None)

    def broken_by(self, values: Float[np.ndarray, "*shape"]) -> Bool[np.ndarray, "*shape"]:
        lower = -np.inf if self.lower is None else self.lower
        upper = np.inf if self.upper is None else self.upper
        return (values < values.dtype.type(lower)) | (values > values.dtype.type(upper))

    def breaches(self, readings: Readings) -> Float[np.ndarray, "*series step"]:
        """1 where a step broke the limit and 0 where it did not; NaN at gaps, and at bounds that leave it open."""
        values, sign, lowest, highest = readings.as_means() if self.on_means else readings
        beyond = np.where(sign < 0, np.minimum(values, 0), np.where(sign > 0, np.inf, values))
        broken = self.broken_by(lowest) | self.broken_by(highest)
        return np.where(~np.isnan(values) & ((sign == 0) | (broken == self.broken_by(beyond))), broken, np.nan)

    def chances(self, prediction: Prediction, task: int) -> Float[np.ndarray, "example lead"]:
        return prediction.chance_outside(task, self.lower, self.upper, self.on_means)


def limits_for(config: ForecastConfig, variables: Sequence[Variable]) -> dict[Variable, Limit]:
    limits = resolve_limits(config.limits, variables, config.water_body)
    return {variables[task]: replace(limit, on_means=config.limits_on == "means") for task, limit in limits.items()}


def by_task(limits: Mapping[Variable, Limit], variables: Sequence[Variable]) -> dict[int, Limit]:
    """The limits on `variables`, by their position."""
    named = {variable.name: limit for variable, limit in limits.items()}
    return {task: named[each.name] for task, each in enumerate(variables) if each.name in named}


def resolve_limits(texts: Sequence[str], variables: Sequence[Variable], water_body: WaterBody) -> dict[int, Limit]:
    """The limit of each variable that has one, from texts such as `DO>=5`, `6<=pH<=9` or the class `III`."""
    limits: dict[int, Limit] = {}
    for text in texts:
        if water_class := _CLASS.fullmatch(text):
            standard = class_limits(water_class[1].upper(), water_body)
            graded = _graded(variables, water_body).items()
            found = {task: _in_own_unit(variables[task], standard[name], None) for name, task in graded}
        else:
            wanted = parse_objective(text)
            try:
                task, ends = find_variable(variables, wanted.variable), (wanted.lower, wanted.upper)
            except InputError:
                names = ", ".join(variable.name for variable in variables)
                raise InputError(f"The limit {text!r} must name one variable that is forecast: {names}.") from None
            found = {task: _in_own_unit(variables[task], ends, wanted.unit) if wanted.unit else Limit(*ends)}
        limits |= {task: limit & limits.get(task, Limit()) for task, limit in found.items()}
    for task, limit in limits.items():
        if limit.lower is not None and limit.upper is not None and limit.lower > limit.upper:
            raise InputError(f"No value of {variables[task].name} is {limit}. Check the limits.")
    return dict(sorted(limits.items()))


def restated(text: str, old: Sequence[Variable], new: Sequence[Variable]) -> str:
    """A limit on the `old` variables, as the same limit on the same ones under other names and units."""
    if _CLASS.fullmatch(text):
        return text
    wanted = parse_objective(text)
    task = find_variable(old, wanted.variable)
    usual = find_indicator(old[task].indicator)
    unit = wanted.unit or old[task].unit or (usual.unit if usual else "")
    unit = unit if wanted.unit or old[task].unit != new[task].unit else ""
    floor = "" if wanted.lower is None else f"{wanted.lower}<="
    bound = f">={wanted.lower}" if wanted.upper is None else f"<={wanted.upper}"
    return text if old[task] == new[task] else f"{floor * (wanted.upper is not None)}{new[task].name}{bound} {unit}"


def names_a_class(texts: Sequence[str]) -> bool:
    return any(_CLASS.fullmatch(text) for text in texts)


def breach_chances(prediction: Prediction, limits: Mapping[Variable, Limit]) -> Float[np.ndarray, "example task lead"]:
    chances = np.full(prediction.knots.shape[:-1], np.nan)
    for task, limit in by_task(limits, prediction.variables).items():
        chances[:, task] = limit.chances(prediction, task)
    return chances


def likely_classes(
    predictions: Sequence[Prediction], config: ForecastConfig, variables: Sequence[Variable]
) -> pd.DataFrame:
    """From forecasts of one origin each. A station is graded at the shortest step of its graded indicators."""
    graded = {indicator: variables[task] for indicator, task in _graded(variables, config.water_body).items()}
    names, places = {each.name for each in graded.values()}, pd.DataFrame({"station": pd.array([], "str")})
    for each in sorted(predictions, key=lambda each: each.grid.seconds):
        examples, _, leads, _ = each.knots.shape
        rows = pd.DataFrame(each.places(*np.divmod(np.arange(examples * leads), leads)))
        has_grade = each.reporting[:, [variable.name in names for variable in each.variables]].any(axis=1)
        new = rows[np.repeat(has_grade, leads) & ~rows["station"].isin(places["station"])]
        places = pd.concat([places, new], ignore_index=True)
    unknown = dict.fromkeys(graded, np.zeros(len(places), bool))

    def chance(indicator: str, lower: float | None, upper: float | None) -> Float[np.ndarray, " row"]:
        limit = replace(_in_own_unit(graded[indicator], (lower, upper), None), on_means=config.limits_on == "means")
        chances = np.full(len(places), np.nan)
        for each in predictions:
            for task in by_task({graded[indicator]: limit}, each.variables):
                example = pd.Index(each.stations)[each.station].get_indexer(pd.Index(places["station"]))
                rows = np.flatnonzero(np.isnan(chances) & (example >= 0))
                lead = (each.grid.index_of(places["time"])[rows] - each.origin[example[rows]] - 1).clip(0)
                within = lead < each.knots.shape[2]
                chances[rows[within]] = limit.chances(each, task)[example[rows[within]], lead[within]]
        unknown[indicator] = unknown[indicator] | np.isnan(chances)
        return chances

    if not set(graded) - {"pH"} or places.empty:
        return pd.DataFrame()
    classes = likely_class(chance, graded, config.water_body).round(4).assign(missing=listing(unknown))
    return places.join(classes).dropna(subset="class")


def _graded(variables: Sequence[Variable], water_body: WaterBody) -> dict[str, int]:
    """The position of each indicator that sets a class."""
    wanted, present = graded_indicators(water_body), {variable.indicator for variable in variables}
    if not present.intersection(wanted):
        raise InputError(f"A GB 3838 class limits {', '.join(wanted)}, and none of them is forecast here.")
    return {name: find_variable(variables, name) for name in wanted if name in present}


def _in_own_unit(variable: Variable, ends: tuple[float | None, float | None], unit: str | None) -> Limit:
    """Without a `unit`, the ends are in the indicator's usual one."""
    lower, upper = (None if e is None else float(convert(e, unit, variable.unit, variable.indicator)) for e in ends)
    return Limit(lower, upper)
