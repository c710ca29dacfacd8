"""A full account of what was read, for a person to check before trusting a forecast."""

import numpy as np
import pandas as pd

from wqjax.data.cleaning import list_suspects
from wqjax.data.grid import infer_grid, parse_step
from wqjax.data.observations import Observations
from wqjax.data.panel import Panel, build_panel
from wqjax.errors import InputError
from wqjax.text import counted, time_text

_MOST_STATIONS, _MOST_SUSPECTS = 200, 20


def describe(observations: Observations, step: str | None = None) -> str:
    """The stations, variables, step, gaps, non-detects and suspect values, and what was left out and why."""
    if step:
        parse_step(step)  # a mistyped step is an error, unlike data that fit no grid
    table = observations.table
    variables, stations = _variables(observations), _stations(table)
    try:
        panel = build_panel(table, infer_grid(table, step))
    except InputError as error:
        on_grid = [f"No time grid, so these data cannot be forecast: {error}"]
    else:
        gaps = pd.DataFrame(_gaps(panel), panel.stations, [variable.name for variable in panel.variables])
        variables.insert(5, "gaps", gaps.sum())
        stations["gaps"] = gaps.sum(axis=1)
        on_grid = [_describe_grid(panel, len(table)), _describe_suspects(panel)]
    sections = [
        observations.summary(complete=True),
        "Variables\n" + _rows(variables.reset_index(), len(variables)),
        "Stations\n" + _rows(stations.reset_index(), _MOST_STATIONS),
        *on_grid,
    ]
    return "\n\n".join(sections)


def _variables(observations: Observations) -> pd.DataFrame:
    table = observations.table
    marked = table.assign(below=table["censored"] == "<", above=table["censored"] == ">")
    variables = marked.groupby("variable").agg(
        indicator=("indicator", "first"),
        unit=("unit", "first"),
        values=("value", "size"),
        below=("below", "sum"),
        above=("above", "sum"),
        min=("value", "min"),
        median=("value", "median"),
        max=("value", "max"),
    )
    variables = variables.rename(columns={"below": "non-detects", "above": "over range"})
    variables.index = variables.index.astype("str")
    if descriptions := observations.reading_log.descriptions:
        variables["description"] = [descriptions.get(name, "") for name in variables.index]
    return variables


def _stations(table: pd.DataFrame) -> pd.DataFrame:
    stations = table.groupby("station").agg(values=("time", "size"), first=("time", "min"), last=("time", "max"))
    return stations.set_axis(stations.index.astype("str"))


def _gaps(panel: Panel) -> np.ndarray:
    """For each station and variable, the empty steps between its first value and its last."""
    mask = panel.mask
    span = len(mask) - mask.argmax(axis=0) - mask[::-1].argmax(axis=0)
    return np.where(mask.any(axis=0), span - mask.sum(axis=0), 0)


def _describe_grid(panel: Panel, readings: int) -> str:
    filled = np.count_nonzero(panel.mask)
    first, last = map(time_text, panel.times[[0, -1]])
    text = f"Time step {panel.grid.step}: {counted(len(panel.times), 'step')}, {first} to {last}."
    if filled < readings:
        text += f" Readings within a step are averaged: {readings:,} values become {filled:,}."
    return text + " Gaps are the empty steps within each series."


def _describe_suspects(panel: Panel) -> str:
    suspects = list_suspects(panel)
    if suspects.empty:
        return "No suspect values."
    reasons = suspects.groupby(["variable", "reason"]).size().reset_index(name="values")
    title = f"{counted(len(suspects), 'suspect value')}, which forecasts treat as gaps"
    return f"{title}\n{_rows(reasons, len(reasons))}\n\n{_rows(suspects, _MOST_SUSPECTS)}"


def _rows(table: pd.DataFrame, most: int) -> str:
    with pd.option_context("display.unicode.east_asian_width", True):
        text = table.head(most).to_string(index=False, float_format="{:.6g}".format)
    return text + (f"\n... and {len(table) - most:,} more" if len(table) > most else "")
