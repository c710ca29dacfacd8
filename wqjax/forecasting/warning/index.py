"""The DOE index of each sample as one more series to forecast, so that a limit can be on it or on its class."""

import re
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from wqjax.data import Observations, Variable
from wqjax.data.vocabulary import folded
from wqjax.errors import InputError
from wqjax.indices import doe
from wqjax.indices.objectives import Objective
from wqjax.indices.samples import Samples
from wqjax.indices.scoring import IndexSettings, score_doe

INDEX = "DOE index"
_NAMES = re.compile(r"(?i)doe|(doe\W*)?(wqi|index)")
_CLASS = re.compile(r"(?i)\s*doe\W*(?:class\W*)?(I|II|III|IV)\s*")


def class_objective(text: str) -> Objective | None:
    """`DOE II` as the lowest index of that class."""
    found = _CLASS.fullmatch(text)
    return Objective(INDEX, doe.CLASS_FLOORS[doe.CLASSES.index(found[1].upper())]) if found else None


def means_index(name: str, variables: Sequence[Variable]) -> bool:
    """A column of the user's own with that name comes first."""
    return bool(_NAMES.fullmatch(name)) and all(folded(each.name) != folded(name) for each in variables)


def with_index(observations: Observations) -> pd.DataFrame:
    """The tidy table, with a row for the index of each sample that has all six inputs."""
    table = observations.table
    scores = score_doe(Samples(observations), IndexSettings()).dropna(subset="index")
    labels = {"variable": INDEX, "indicator": "index-score", "unit": "", "censored": ""}
    rows = scores[["station", "time"]].assign(value=scores["index"].round(2), **labels)
    joined = pd.concat([table, rows], ignore_index=True).astype(dict.fromkeys(["station", *labels], "category"))
    return joined.sort_values(["station", "time", "variable"], kind="stable", ignore_index=True)


def with_trained_index(observations: Observations, trained: Sequence[Variable]) -> pd.DataFrame:
    """For a model that may forecast the index. Where the data now lacks an input, the index is absent, so unknown."""
    if any(each.name == INDEX for each in trained) and not (observations.table["variable"] == INDEX).any():
        with suppress(InputError):
            return with_index(observations)
    return observations.table
