"""Early warning: the chance of breaking a limit, the stations most at risk, and the likely GB 3838 class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from wqjax.data import Variable, convert, find_variable
from wqjax.errors import InputError
from wqjax.forecasting.prediction import Prediction
from wqjax.indices.gb3838 import WaterBody, class_limits, graded_indicators
from wqjax.indices.grading import likely_class
from wqjax.indices.objectives import parse_objective
from wqjax.indices.samples import listing

ALARM = 0.5
_CLASS = re.compile(r"(?i)\s*(?:gb\s*-?3838\W*)?(?:class\W*)?([IV]+)\s*")


@dataclass(frozen=True)
class Limit:
    """The inclusive range in which a variable should stay, in its own unit."""

    lower: float | None = None
    upper: float | None = None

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
    floor, unit = "" if wanted.lower is None else f"{wanted.lower}<=", wanted.unit or old[task].unit or ""
    bound = f">={wanted.lower}" if wanted.upper is None else f"<={wanted.upper}"
    return text if old[task] == new[task] else f"{floor * (wanted.upper is not None)}{new[task].name}{bound} {unit}"


def names_a_class(texts: Sequence[str]) -> bool:
    return any(_CLASS.fullmatch(text) for text in texts)


def breach_chances(prediction: Prediction, limits: dict[int, Limit]) -> Float[np.ndarray, "example task lead"]:
    chances = np.full(prediction.knots.shape[:-1], np.nan)
    for task, limit in limits.items():
        chances[:, task] = prediction.chance_outside(task, *limit.ends)
    return chances


def risks(forecasts: pd.DataFrame, variables: Sequence[Variable], limits: dict[int, Limit]) -> pd.DataFrame:
    """Each series with a limit, at its riskiest lead, with the first time when a breach is likelier than not."""
    series = ["station", "variable"]
    watched = forecasts.dropna(subset="p_breach")
    worst = watched.sort_values("p_breach", ascending=False, kind="stable").drop_duplicates(series)
    first = watched[watched["p_breach"] >= ALARM].groupby(series)["time"].min().rename("likely_from")
    texts = {variables[task].name: str(limit) for task, limit in limits.items()}
    table = worst.assign(limit=worst["variable"].map(texts)).join(first, on=series)
    return table[[*series, "limit", "p_breach", "time", "forecast", "likely_from"]].reset_index(drop=True)


def unsettled(forecasts: pd.DataFrame, variables: Sequence[Variable], limits: dict[int, Limit]) -> pd.DataFrame:
    """The series with a limit and a forecast, but no chance: their readings are bounds that cannot settle it."""
    watched = forecasts[forecasts["variable"].isin([variables[task].name for task in limits])]
    return watched.loc[watched["p_breach"].isna(), ["station", "variable"]].drop_duplicates()


def likely_classes(prediction: Prediction, water_body: WaterBody) -> pd.DataFrame:
    tasks = _graded(prediction.variables, water_body)

    unknown: dict[str, np.ndarray] = {}

    def chance(indicator: str, lower: float | None, upper: float | None) -> Float[np.ndarray, " row"]:
        limit = _in_own_unit(prediction.variables[tasks[indicator]], (lower, upper), None)
        chances = prediction.chance_outside(tasks[indicator], *limit.ends).ravel()
        unknown[indicator] = np.isnan(chances) | unknown.get(indicator, False)
        return chances

    examples, _, leads, _ = prediction.knots.shape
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
    return Limit(*(None if e is None else float(convert(e, unit, variable.unit, variable.indicator)) for e in ends))
