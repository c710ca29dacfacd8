"""Which variables an estimate is made from, and their values in each sample."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data import Variable
from wqjax.data.vocabulary import DISSOLVED, interpret, words
from wqjax.errors import InputError
from wqjax.estimation.settings import EstimateSettings
from wqjax.indices import doe
from wqjax.indices.samples import Reading, Samples

CALENDAR = ("month", "year")
RESTATEMENTS = ("DO", "suspended-sediment")
RESULT_WORDS = {"wqi", "class"}
# Columns of wqjax's own scores and estimates, which were made with the index in hand.
RESULT_COLUMNS = re.compile(rf"{'|'.join(doe.SUB_INDICES)}|q0\.\d+|observed")
# These come as a set. Alone, such a name is the user's own.
CHANCE_COLUMNS = {f"p_{name}" for name in doe.CLASSES}
# A variable that ranks the samples this much like an input or a part of the index restates it.
RESTATING_CORRELATION = 0.98
MIN_VALUES = 10

# The names of variables that are not predictors, by reason.
LeftOut = dict[str, list[str]]


def choose_predictors(
    samples: Samples, truth: pd.DataFrame, settings: EstimateSettings
) -> tuple[tuple[Variable, ...], LeftOut]:
    """The named variables or else all that do not give the index away, and then those of the field probe.

    `truth` has the index, its inputs and its parts for the training samples, the only ones looked at.
    """
    probed, _ = _named(samples, settings.probe, False)
    if settings.inputs:
        found, left_out = _named(samples, settings.inputs, settings.skip_absent_inputs)
    else:
        found, left_out = _independent(samples, truth, probed)
    chosen = {each.name: each for each in (*found, *probed)}
    if settings.inputs and not chosen:
        raise InputError(f"The data has none of {', '.join(settings.inputs)}. Name others with --inputs.")
    if not chosen:
        raise InputError(
            "The data has no variable to estimate the index from, besides the index's own inputs. "
            "Name the ones that you will have with --inputs, as in --inputs DO,pH."
        )
    return tuple(chosen.values()), left_out


def read_predictors(samples: Samples, variables: Sequence[Variable]) -> pd.DataFrame:
    """A column for each variable, in its unit and NaN where a sample lacks it, indexed by station and time.

    A non-detect enters as half its limit, which sets it apart from a value measured at the limit.
    """
    return pd.DataFrame(
        {each.name: _values(samples, each, variables) for each in variables},
        pd.MultiIndex.from_frame(samples.keys),
    )


def _values(samples: Samples, wanted: Variable, others: Sequence[Variable]) -> Float[np.ndarray, " sample"]:
    if wanted.name in CALENDAR:
        return getattr(samples.keys["time"].dt, wanted.name).to_numpy(np.float64)
    taken = {each.name for each in others}
    sources = [each for each in samples.variables if each.name == wanted.name] or [
        each for each in samples.variables if each.name not in taken and _same_quantity(each, wanted)
    ]
    if len(sources) > 1:
        raise InputError(
            f"The model's input {wanted.name!r} could be any of {', '.join(each.name for each in sources)}. "
            f"Rename the right column to {wanted.name!r}."
        )
    return (samples.read(sources[0], wanted.unit) if sources else Reading.empty(len(samples))).counted("half")


def _same_quantity(one: Variable, other: Variable) -> bool:
    same_name = interpret(one.name).quantity == interpret(other.name).quantity
    return one.indicator == other.indicator and (bool(one.indicator) or same_name)


def _named(samples: Samples, names: Sequence[str], skip_absent: bool) -> tuple[list[Variable], LeftOut]:
    found, absent = [], []
    for name in names:
        try:
            found.append(Variable(name.casefold()) if name.casefold() in CALENDAR else samples.find(name))
        except InputError:
            if not skip_absent or samples.holding(name):
                raise
            absent.append(name)
    return found, {"not in the data": absent} if absent else {}


def _independent(samples: Samples, truth: pd.DataFrame, probed: Sequence[Variable]) -> tuple[list[Variable], LeftOut]:
    own = {*doe.INPUTS, *RESTATEMENTS}
    own_columns = {variable.name for indicator in own for variable in samples.holding(indicator)}
    candidates = [variable for variable in samples.variables if variable not in probed]
    values = read_predictors(samples, candidates).iloc[truth.index].set_axis(truth.index)
    chances = CHANCE_COLUMNS if CHANCE_COLUMNS.issubset(values) else set()
    ranks, kept, left_out = truth.rank(), [], defaultdict(list)
    for variable in candidates:
        column = values[variable.name]
        if variable.name in own_columns or (variable.indicator or "").removesuffix(DISSOLVED) in own:
            left_out["the index's own inputs"].append(variable.name)
        elif column.count() < MIN_VALUES or column.nunique() < 2:
            left_out["too few values, or only one"].append(variable.name)
        elif _names_a_result(variable) or variable.name in chances or _restates(column, ranks):
            left_out["restating the index or one of its inputs"].append(variable.name)
        else:
            kept.append(variable)
    return kept, left_out


def _names_a_result(variable: Variable) -> bool:
    parts = words(variable.name)
    return parts == ["index"] or not RESULT_WORDS.isdisjoint(parts) or bool(RESULT_COLUMNS.fullmatch(variable.name))


def _restates(column: pd.Series, ranks: pd.DataFrame) -> bool:
    with np.errstate(invalid="ignore", divide="ignore"):
        return bool(ranks.corrwith(column.rank()).abs().max() > RESTATING_CORRELATION)
