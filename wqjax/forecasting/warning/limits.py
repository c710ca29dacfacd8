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


def likely_classes(prediction: Prediction, config: ForecastConfig, variables: Sequence[Variable]) -> pd.DataFrame:
    """Those of `variables` that are forecast at another step count as missing."""
    water_body, names = config.water_body, [each.name for each in prediction.variables]
    graded = {indicator: variables[each].name for indicator, each in _graded(variables, water_body).items()}
    tasks = {indicator: names.index(name) for indicator, name in graded.items() if name in names}
    if not set(tasks) - {"pH"} or not prediction.reporting.any():
        return pd.DataFrame()
    examples, _, leads, _ = prediction.knots.shape
    unknown = {indicator: np.full(examples * leads, indicator not in tasks) for indicator in graded}

    def chance(indicator: str, lower: float | None, upper: float | None) -> Float[np.ndarray, " row"]:
        limit = _in_own_unit(prediction.variables[tasks[indicator]], (lower, upper), None)
        chances = prediction.chance_outside(tasks[indicator], *limit.ends, config.limits_on == "means").ravel()
        unknown[indicator] |= np.isnan(chances)
        return chances

    places = pd.DataFrame(prediction.places(*np.divmod(np.arange(examples * leads), leads)))
    classes = likely_class(chance, tasks, water_body).round(4).assign(missing=listing(unknown))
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
