"""Splits a table into parts, one for each time step that its series need. Each part has a model of its own."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wqjax.data import Grid, describe_variables, infer_grid
from wqjax.data.rates import common_rates, split_by_rate, step_for, usual_gaps
from wqjax.data.variables import Variable, find_variable, match_variables
from wqjax.errors import InputError
from wqjax.features.summaries import LOOK_BACK
from wqjax.features.training_set import MIN_STEPS_BEYOND_HORIZON
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Encoder, roles
from wqjax.forecasting.warning.doubts import MISSED_READINGS
from wqjax.text import counted, some_of, time_text

log = logging.getLogger("wqjax")

MOST_MISDATED_TIMES = 3


def split_to_fit(
    table: pd.DataFrame, config: ForecastConfig, past: pd.DataFrame
) -> list[tuple[pd.DataFrame, ForecastConfig]]:
    """Each part, with the settings that apply to it. Only `past`, the rows to train on, decides the split."""
    variables = describe_variables(past)
    targets = [each.name for each in roles(variables, config)[0]]
    gaps = usual_gaps(past, targets)
    rates = {} if config.step else common_rates(gaps)
    while rates:
        # A variable too scarce to show its rate goes with the largest group.
        next(iter(rates.values())).update(set(targets).difference(*rates.values()))
        parts = split_by_rate(past, gaps, rates)
        readings = [part if len(targets) == len(variables) else part[part["variable"].isin(targets)] for part in parts]
        steps = list(map(step_for, readings, rates))
        configs = [config.resolve(config, {"step": step}) if step else config for step in steps]
        if len(rates) == 1:
            return [(table, configs[0])]
        grids = [_grid_to_train(rows, settings) for rows, settings in zip(readings, configs, strict=True)]
        seconds = [grid.seconds if grid else None for grid in grids]
        # A group joins the nearest if it is too short to train on, or comes to the step of a larger one.
        unfit = [gap for n, gap in enumerate(rates) if seconds[n] is None or seconds[n] in seconds[:n]]
        if not unfit:
            tables = parts if past is table else split_by_rate(table, gaps, rates)
            return list(zip(tables, map(_narrowed, configs, [variables] * len(parts), parts), strict=True))
        homeless = rates.pop(unfit[-1])
        rates[min(rates, key=lambda gap: abs(np.log(gap / unfit[-1])))] |= homeless
    return [(table, config)]


def split_for(table: pd.DataFrame, encoders: Sequence[Encoder]) -> list[pd.DataFrame]:
    """Each fitted model's part, which is empty if the table has no series for it."""
    own = describe_variables(table)
    rates = {float(each.grid.seconds): _names_in(own, each.targets) for each in encoders}
    if not (names := set().union(*rates.values())):
        wanted = ", ".join(dict.fromkeys(each.name for encoder in encoders for each in encoder.targets))
        raise InputError(f"The data has none of the model's variables: {wanted}. Name its columns alike.")
    return [table] if len(encoders) == 1 else split_by_rate(table, usual_gaps(table, names), rates)


def rows_of(table: pd.DataFrame, variables: Sequence[Variable]) -> pd.DataFrame:
    wanted = table["variable"].isin(_names_in(describe_variables(table), variables))
    return table if wanted.all() else table[wanted]


def _names_in(own: Sequence[Variable], wanted: Sequence[Variable]) -> set[str]:
    """What a table whose variables are `own` calls those that are `wanted`."""
    return {own[source].name for source in match_variables(own, wanted).values()}


def set_aside_misdated(
    table: pd.DataFrame, variables: Sequence[Variable]
) -> tuple[pd.DataFrame, pd.Timestamp, list[str]]:
    """Removes last readings of `variables` that look misdated, since they would move everyone's origin.

    They follow a long silence, and are either a few times at no more than half of the stations, or in the future.
    Returns the rest of the table, the time of its last such reading, and the stations that lost rows.
    """
    targets = _names_in(describe_variables(table), variables)
    forecast = table["variable"].isin(targets)
    times = pd.DatetimeIndex(table["time"][forecast].unique()).sort_values()
    tomorrow = pd.Timestamp.now() + pd.Timedelta(days=1)
    cuts = {int(times.searchsorted(tomorrow)), *range(len(times) - MOST_MISDATED_TIMES, len(times))}
    for kept in sorted(cut for cut in cuts if 0 < cut < len(times)):
        end, stray = times[kept - 1], times[kept]
        lately = times[:kept][-LOOK_BACK:].to_series().diff().median()
        if stray - end < max(pd.Timedelta(days=1), MISSED_READINGS * lately):
            continue
        late = forecast & (table["time"] > end)
        stations = sorted(table["station"][late].unique())
        gaps = usual_gaps(table[~late], targets)
        gap = pd.to_timedelta(np.fmax(gaps.median(), gaps[gaps.index.isin(stations, level="station")].max()), "s")
        if not stray - end >= MISSED_READINGS * gap:
            continue
        recent = forecast & table["time"].between(end - LOOK_BACK * gap, end)
        if end < tomorrow <= stray or 2 * len(stations) <= table["station"][recent].nunique():
            log.warning(
                "Set aside %s of %s from %s on, long after all other readings end on %s. Check the date.",
                counted(int(late.sum()), "reading"),
                some_of(stations, 8),
                time_text(stray),
                time_text(end),
            )
            return table[~late], end, stations
    return table, times.max(), []


def _grid_to_train(readings: pd.DataFrame, config: ForecastConfig) -> Grid | None:
    """None if the readings fill too few steps."""
    grid = infer_grid(readings, config.step)
    steps = len(np.unique(grid.index_of(readings["time"].unique())))
    return grid if steps >= config.steps_ahead(grid) + MIN_STEPS_BEYOND_HORIZON else None


def _narrowed(config: ForecastConfig, variables: Sequence[Variable], part: pd.DataFrame) -> ForecastConfig:
    """The settings without the names of variables that the part lacks."""
    present = set(part["variable"].unique())
    targets, past, future = ([each for each in role if each.name in present] for role in roles(variables, config))
    names = [[each.name for each in role] for role in (targets, past, future)]
    changes = dict(zip(("targets", "inputs.past", "inputs.future"), names, strict=True))
    return with_towers_of(config.resolve(config, changes), variables, targets)


def with_towers_of(config: ForecastConfig, variables: Sequence[Variable], own: Sequence[Variable]) -> ForecastConfig:
    """Of the towers that the settings name among `variables`, only those of a part's `own` targets."""
    names, towers = {each.name for each in own}, config.network.towers
    towers = {name: each for name, each in towers.items() if variables[find_variable(variables, name)].name in names}
    return config.model_copy(update={"network": config.network.model_copy(update={"towers": towers})})
