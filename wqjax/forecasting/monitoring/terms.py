"""Keeps each variable in its first name and unit, so that limits and earlier forecasts keep their meaning."""

import logging
from collections.abc import Sequence

import pandas as pd

from wqjax.data import Variable, describe_variables
from wqjax.data.units import UNKNOWN_UNIT, convert_readings
from wqjax.data.variables import match_variables
from wqjax.errors import InputError

log = logging.getLogger("wqjax")

UNSTATED = (None, UNKNOWN_UNIT)


def in_known_terms(table: pd.DataFrame, known: Sequence[Variable]) -> pd.DataFrame:
    own = describe_variables(table)
    for position, source in match_variables(own, known).items():
        first, now = known[position], own[source]
        if (first.name, first.unit) == (now.name, now.unit):
            continue
        rows, values = table["variable"] == now.name, table["value"].to_numpy(copy=True)
        if first.unit != now.unit and not (first.unit in UNSTATED and now.unit in UNSTATED):
            try:
                values[rows] = convert_readings(values[rows], now.unit, first.unit, first.indicator)
            except InputError as error:
                raise InputError(f"{now.name} is no longer in the unit that it had. {error}") from None
            log.info("%s is converted to the unit that it first had.", now.name)
        if first.name != now.name:
            log.info("%s keeps its earlier name, %s.", now.name, first.name)
        labels = {"variable": first.name, "unit": first.unit or ""}
        renamed = {name: table[name].astype("str").mask(rows, text).astype("category") for name, text in labels.items()}
        table = table.assign(value=values, **renamed)
    return table
