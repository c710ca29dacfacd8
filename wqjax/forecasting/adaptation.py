"""Restates saved models in the terms of new data: its weekday or hour, its variables' names, and their units."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from wqjax.data import Variable, convert, infer_grid, quality
from wqjax.data.units import UNKNOWN_UNIT
from wqjax.data.variables import match_variables
from wqjax.errors import InputError
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model, targets_of
from wqjax.forecasting.steps import rows_of
from wqjax.forecasting.warning.limits import restated

log = logging.getLogger("wqjax")

# The same network does not read this many times higher or lower throughout, unless its unit has changed.
OTHER_UNIT_RATIO = 300


def adapted(models: Sequence[Model], own: Sequence[Variable]) -> list[Model]:
    """The models and their limits in the names and units of the data's `own` variables."""
    renamed = [_in_terms_of(model, own) for model in models]
    old, new = targets_of(models), targets_of(renamed)
    limits = [restated(text, old, new) for text in models[0].config.limits]
    return [replace(model, config=model.config.resolve(model.config, {"limits": limits})) for model in renamed]


def with_unstated_units(table: pd.DataFrame, models: Sequence[Model]) -> pd.DataFrame:
    """A variable that has no unit now, and had none in training, is in the same one, whether or not that is known."""
    trained = {each.name: each.unit or "" for model in models for each in model.encoder.variables}
    if UNKNOWN_UNIT not in (*trained.values(), *table["unit"].cat.categories):
        return table
    before, unstated = table["variable"].astype("str").map(trained), ["", UNKNOWN_UNIT]
    units = table["unit"].astype("str").mask(before.isin(unstated) & table["unit"].isin(unstated), before)
    return table.assign(unit=units.astype("category"))


def in_phase(model: Model, table: pd.DataFrame) -> Model:
    """The model at its own step, on the weekday or hour of the table's readings."""
    readings, trained = rows_of(table, model.encoder.targets), model.encoder.grid
    with suppress(InputError):  # data at a single time has no step
        if (own := infer_grid(readings)).seconds != trained.seconds:
            effect = "averaged" if own.seconds < trained.seconds else "mostly gaps, and the forecasts poor"
            log.warning(
                "The data's step is %s and the model's is %s, so its steps are %s.", own.step, trained.step, effect
            )
    return replace(model, encoder=replace(model.encoder, grid=infer_grid(readings, trained.step)))


def with_unit_doubts(dataset: Dataset) -> Dataset:
    """For data of the network that was trained on: flags each variable that is far from its trained level."""
    panel, scaling = dataset.panel, dataset.timeline.scaling
    flags = panel.flags.copy()
    for task, trained in enumerate(scaling.restore(scaling.centre[None])[0, : len(dataset.targets)]):
        values = panel.values[..., task][panel.mask[..., task]]
        if not (dataset.timeline.local and len(values) and trained > 0 and (level := np.median(values)) > 0):
            continue
        if max(level / trained, trained / level) > OTHER_UNIT_RATIO:
            name = panel.variables[task].name
            log.warning("%s is about %.3g here, and was %.3g in training. State its unit.", name, level, trained)
            flags[..., task][panel.mask[..., task]] |= quality.UNIT_JUMP
    return replace(dataset, panel=replace(panel, flags=flags))


def _in_terms_of(model: Model, own: Sequence[Variable]) -> Model:
    encoder = model.encoder
    variables, scaling = list(encoder.variables), encoder.scaling
    factor, shift = np.ones(len(variables), np.float32), np.zeros(len(variables), np.float32)
    for position, source in match_variables(own, encoder.variables).items():
        old, new = variables[position], own[source]
        if old.unit != new.unit:
            shift[position], one = convert([0, 1], old.unit, new.unit, old.indicator)
            factor[position] = one - shift[position]
        variables[position] = new if old.unit != new.unit or new.lower is None else replace(old, name=new.name)
    if (shift * scaling.knee).any():  # a skewed temperature on another scale: keep the model's own units
        return model

    size = np.where(scaling.knee > 0, 1, factor)
    scaling = type(scaling)(
        scaling.knee * factor, scaling.centre * size + shift, scaling.spread * size, scaling.change * size
    )
    usual_range = encoder.usual_range and (np.array(encoder.usual_range) * factor + shift).tolist()
    names = {old.name: new.name for old, new in zip(encoder.variables, variables, strict=True)}
    renaming = dict.fromkeys(["variable", "source"], names)
    return replace(
        model,
        encoder=replace(encoder, variables=tuple(variables), scaling=scaling, usual_range=usual_range),
        validation=_in_other_units(model.validation, dict(zip(names, factor, strict=True))).replace(renaming),
        gates=model.gates.replace(renaming),
        importance=model.importance.replace(renaming),
    )


def _in_other_units(scores: pd.DataFrame, factors: dict[str, float]) -> pd.DataFrame:
    if scores.empty:
        return scores
    factor = scores["variable"].map(factors)
    errors = scores.filter(["mae", "rmse", "pinball", "persistence_mae", "persistence_rmse", "best_simple_mae"])
    return scores.assign(**errors.mul(factor, axis=0), mse=scores["mse"] * factor**2)
