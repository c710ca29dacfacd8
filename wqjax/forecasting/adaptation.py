"""Restates a saved model in the terms of new data: its weekday or hour, its variables' names, and their units."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from wqjax.data import Grid, convert, describe_variables, infer_grid
from wqjax.data.variables import match_variables
from wqjax.errors import InputError
from wqjax.forecasting.model import Model
from wqjax.forecasting.warning.limits import restated

log = logging.getLogger("wqjax")


def adapted(model: Model, table: pd.DataFrame) -> Model:
    encoder, own = model.encoder, describe_variables(table)
    variables, scaling = list(encoder.variables), encoder.scaling
    factor, shift = np.ones(len(variables), np.float32), np.zeros(len(variables), np.float32)
    for position, source in match_variables(own, encoder.variables).items():
        old, new = variables[position], own[source]
        if old.unit != new.unit:
            shift[position], one = convert([0, 1], old.unit, new.unit, old.indicator)
            factor[position] = one - shift[position]
        variables[position] = new if old.unit != new.unit else replace(old, name=new.name)
    if (shift * scaling.knee).any():  # a skewed temperature on another scale: keep the model's own units
        return replace(model, encoder=replace(encoder, grid=_grid(table, encoder.grid)))

    size = np.where(scaling.knee > 0, 1, factor)
    scaling = type(scaling)(
        scaling.knee * factor, scaling.centre * size + shift, scaling.spread * size, scaling.change * size
    )
    usual_range = encoder.usual_range and (np.array(encoder.usual_range) * factor + shift).tolist()
    limits = [restated(text, encoder.variables, variables) for text in model.config.limits]
    changes = {"variables": tuple(variables), "scaling": scaling, "usual_range": usual_range}
    return replace(
        model,
        encoder=replace(encoder, grid=_grid(table, encoder.grid), **changes),  # type: ignore[arg-type]
        config=model.config.model_copy(update={"limits": tuple(limits)}),
    )


def _grid(table: pd.DataFrame, trained: Grid) -> Grid:
    """The model's step, at the data's own phase."""
    with suppress(InputError):  # data at a single time has no step
        if (own := infer_grid(table)).seconds != trained.seconds:
            effect = "averaged" if own.seconds < trained.seconds else "mostly gaps, and the forecasts poor"
            log.warning(
                "The data's step is %s and the model's is %s, so its steps are %s.", own.step, trained.step, effect
            )
    return infer_grid(table, trained.step)
