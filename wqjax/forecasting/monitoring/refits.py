"""When a model is to be fitted again, and why."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from wqjax.data import describe_variables, infer_grid
from wqjax.data.grid import DAY, Grid, parse_step
from wqjax.errors import InputError
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import roles
from wqjax.forecasting.monitoring.issued import issued_cells
from wqjax.forecasting.outlook import Outlook
from wqjax.forecasting.scoring.metrics import score
from wqjax.forecasting.steps import rows_of, split_to_fit
from wqjax.text import counted, some_of, time_text

USUAL_STEPS, FEWEST_DAYS = 12, 30
FEWEST_ORIGINS, FEWEST_FORECASTS = 4, 20
# Errors have drifted when they are this many times validation's, or intervals hold this much less than they did.
ERROR_RATIO, COVERAGE_LOSS = 2, 0.35


def needs_of(table: pd.DataFrame, config: ForecastConfig) -> dict[str, list[str]]:
    """The variables that a fit to this table would use, and the time steps that its series call for."""
    targets, *covariates = roles(describe_variables(table), config)
    parts = split_to_fit(table, config, table)
    return {
        "variable": [each.name for role in (targets, *covariates) for each in role],
        "time step": [infer_grid(rows_of(rows, targets), settings.step).step for rows, settings in parts],
    }


def new_needs(table: pd.DataFrame, config: ForecastConfig, earlier: Mapping[str, list[str]]) -> str | None:
    with suppress(InputError):  # a variable that the settings name has gone, so nothing could be fitted
        for kind, needed in needs_of(table, config).items():
            if new := [each for each in needed if each not in earlier[kind]]:
                return f"the data has {counted(len(new), f'new {kind}')}: {some_of(new, 8)}"
    return None


def staleness(outlook: Outlook, trained_until: pd.Timestamp, refit_every: int | str | None) -> str | None:
    """By the data's own times, so that the same files always give the same answer."""
    grid = outlook.models[0].encoder.grid
    age = int(np.diff(grid.index_of([trained_until, outlook.present]))[0])
    if age < 0:
        return f"the data now ends before {time_text(trained_until)}, to which the model was trained"
    if age >= _steps(refit_every, grid):
        return f"the model is stale: {counted(age, 'step')} of {grid.step} have passed since {time_text(trained_until)}"
    return None


def drift(outlook: Outlook, issued: pd.DataFrame, trained_until: pd.Timestamp) -> str | None:
    """Both halves of a variable's latest forecasts must show it, since one storm is no reason."""
    for model, dataset in outlook.parts if len(issued) else ():
        if model.validation.empty:
            continue
        cells, usual = issued_cells(issued, dataset, trained_until), model.validation.set_index("variable")
        for name, own in cells[cells["ordinary"] & cells["variable"].isin(usual.index)].groupby("variable"):
            newest_first = own["origin"].value_counts().sort_index(ascending=False)
            needed = max(FEWEST_ORIGINS, (newest_first.cumsum() < FEWEST_FORECASTS).sum() + 1)
            if needed > len(newest_first):
                continue
            own = own[own["origin"] >= newest_first.index[needed - 1]]
            halves = score(own.assign(half=own["origin"] > newest_first.index[needed // 2]), ["half"])
            mae, coverage = (float(usual[column][name]) for column in ("mae", "coverage_80"))
            start = f"its errors have drifted: over the last {needed} origins, {name}"
            if (halves["mae"] > ERROR_RATIO * mae).all():
                now = np.average(halves["mae"], weights=halves["n"])
                return f"{start} was off by {now:.3g}, against {mae:.3g} on validation"
            if (halves["coverage_80"] < min(coverage, 0.8) - COVERAGE_LOSS).all():
                now = np.average(halves["coverage_80"], weights=halves["n"])
                return f"{start} fell in its 80% interval {now:.0%} of the time"
    return None


def _steps(refit_every: int | str | None, grid: Grid) -> int:
    if refit_every is None:
        return max(USUAL_STEPS, math.ceil(FEWEST_DAYS * DAY / grid.seconds))
    return refit_every if isinstance(refit_every, int) else max(1, round(parse_step(refit_every) / grid.seconds))
