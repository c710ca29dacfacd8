"""The indicators and objectives behind an index, and how often each one told."""

from collections.abc import Sequence

import pandas as pd

from wqjax.data.observations import Observations
from wqjax.data.vocabulary import INDICATORS
from wqjax.indices import doe, gb3838
from wqjax.indices.objectives import Objective
from wqjax.indices.samples import Samples
from wqjax.indices.scoring import IndexSettings
from wqjax.report.page import Block
from wqjax.report.tables import Table

NON_DETECTS = {"limit": "its detection limit", "half": "half its detection limit", "zero": "zero"}
DOE_NAMES = ["Oxygen saturation", "BOD", "COD", "Ammonia nitrogen", "Suspended solids", "pH"]


def criteria(
    rows: pd.DataFrame, settings: IndexSettings, objectives: Sequence[Objective], observations: Observations
) -> list[Block]:
    """`rows` are the scores that have a class."""
    if settings.scheme == "ccme":
        blocks = _objectives(rows, objectives, Samples(observations, settings.use))
    else:
        blocks = _sub_indices(rows) if settings.scheme == "doe" else _class_limits(rows, settings)
    return [*blocks, f"A non-detect counts as {NON_DETECTS[settings.non_detects]}."]


def _sub_indices(rows: pd.DataFrame) -> list[Block]:
    parts = rows[list(doe.SUB_INDICES)].mean().to_numpy()
    table = pd.DataFrame({"Indicator": DOE_NAMES, "Weight": doe.WEIGHTS, "Mean sub-index": parts.round(1)})
    table["Mean points lost"] = ((100 - parts) * doe.WEIGHTS).round(1)
    floors = ", ".join(f"{floor:g} for {name}" for name, floor in zip(doe.CLASSES, doe.CLASS_FLOORS, strict=False))
    return [
        f"The index is a weighted mean of six sub-indices from 0 to 100. The classes begin at {floors}.",
        Table("Indicators", table, verbatim=True),
    ]


def _class_limits(rows: pd.DataFrame, settings: IndexSettings) -> list[Block]:
    graded = gb3838.graded_indicators(settings.water_body, settings.with_tn)
    deciding = _times_named(rows["deciding"])
    limits = {name: gb3838.class_limits(name, settings.water_body) for name in gb3838.CLASSES}
    table = [
        {
            "Indicator": name + " (not graded)" * (name not in graded),
            "Unit": INDICATORS[name].unit * (name != "pH"),
            **{f"Class {grade}": _allowed(*own[name]) for grade, own in limits.items()},
            "Samples whose class it set": deciding.get(name, 0),
        }
        for name in limits["I"]
        if f"class_{name}" in rows
    ]
    return [
        f"A sample takes the class of its worst indicator, by the limits for a {settings.water_body}.",
        Table("Indicators in the data", pd.DataFrame(table), verbatim=True),
    ]


def _objectives(rows: pd.DataFrame, objectives: Sequence[Objective], samples: Samples) -> list[Block]:
    failed = _times_named(rows["failed"])
    table = [
        {
            "Variable": (variable := samples.find(each.variable)).name,
            "Objective": f"{_allowed(each.lower, each.upper)} {each.unit or variable.unit or ''}",
            "Indices in which it failed": f"{failed.get(variable.name, 0):,} of {len(rows):,}",
        }
        for each in objectives
    ]
    return [
        "The index falls from 100 with how many objectives failed, how often, and by how much.",
        Table("Objectives", pd.DataFrame(table), verbatim=True),
    ]


def _allowed(lower: float | None, upper: float | None) -> str:
    return f"≥ {lower:g}" if upper is None else f"≤ {upper:g}" if lower is None else f"{lower:g} to {upper:g}"


def _times_named(listings: pd.Series) -> pd.Series:
    """How many of the `listing`s hold each name."""
    counts = listings.value_counts()
    names = pd.DataFrame({"name": counts.index.str.split("; "), "rows": counts.to_numpy()}).explode("name")
    return names.groupby("name")["rows"].sum()
