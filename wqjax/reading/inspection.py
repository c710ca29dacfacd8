"""A full account of what was read, for a person to check before trusting a forecast."""

import numpy as np
import pandas as pd

from wqjax.data.grid import infer_grid, parse_step
from wqjax.data.observations import Observations
from wqjax.data.panel import Panel, build_panel
from wqjax.data.rates import common_rates, split_by_rate, step_for, usual_gaps
from wqjax.data.reading_log import ReadingLog
from wqjax.errors import InputError
from wqjax.text import counted, some_of, time_text

_MOST_STATIONS, _MOST_SUSPECTS = 200, 20
_MOST_FLAGS = 20


def describe(observations: Observations, step: str | None = None) -> str:
    """The stations, variables, step, gaps, non-detects and suspect values, and what was left out and why."""
    if step:
        parse_step(step)  # a mistyped step is an error, unlike data that fit no grid
    table = observations.table
    variables, stations = _variables(observations), _stations(table)
    try:
        usual = usual_gaps(table, table["variable"].unique())
        rates = {} if step else common_rates(usual)
        parts = split_by_rate(table, usual, rates)
        steps = list(map(step_for, parts, rates)) or [step]
        panels = [build_panel(part, infer_grid(part, each)) for part, each in zip(parts, steps, strict=True)]
    except InputError as error:
        on_grid = [f"No time grid, so these data cannot be forecast: {error}"]
    else:
        gaps = pd.concat([pd.DataFrame(_gaps(p), p.stations, [each.name for each in p.variables]) for p in panels])
        variables.insert(5, "gaps", gaps.sum().astype(int))
        stations["gaps"] = gaps.sum(axis=1).groupby(level=0).sum().astype(int)
        suspects = pd.concat([panel.suspects for panel in panels]).drop_duplicates()
        on_grid = [_describe_grid(panel, len(part), len(parts) > 1) for panel, part in zip(panels, parts, strict=True)]
        on_grid.append(_describe_suspects(suspects))
    sections = [
        observations.summary(complete=True),
        "Columns\n" + _columns(observations.reading_log),
        "Variables\n" + _rows(variables.reset_index(), len(variables)),
        "Stations\n" + _rows(stations.reset_index(), _MOST_STATIONS),
        *on_grid,
    ]
    return "\n\n".join(sections)


def _columns(reading_log: ReadingLog) -> str:
    """Every column under its role, and what each flag was taken to mean."""
    names: dict[str, list[str]] = {}
    for name, roles in reading_log.roles.items():
        for kind, of, why in roles:
            names.setdefault(f"{kind} ({why})" if why else kind, []).append(f"{name} (of {of})" if of else name)
    lines = [f"{role}: {', '.join(names[role])}" for role in sorted(names, key=lambda role: role.startswith("ignored"))]
    codes: dict[str, dict[str, None]] = {}
    for meanings in reading_log.flags.values():
        for code, meaning in meanings.items():
            codes.setdefault(meaning, {})[code[:40]] = None
    lines += [f"flags that mean {meaning}: {some_of(list(found), _MOST_FLAGS)}" for meaning, found in codes.items()]
    return "\n".join(f"  {line}" for line in lines)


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


def _describe_grid(panel: Panel, readings: int, one_of_several: bool) -> str:
    filled = np.count_nonzero(panel.mask)
    first, last = map(time_text, panel.times[[0, -1]])
    text = f"Time step {panel.grid.step}: {counted(len(panel.times), 'step')}, {first} to {last}."
    if one_of_several:
        text += f" For {some_of([each.name for each in panel.variables], 8)} at {some_of(list(panel.stations), 8)}."
    if filled < readings:
        text += f" Readings within a step are averaged: {readings:,} values become {filled:,}."
    return text + " Gaps are the empty steps within each series."


def _describe_suspects(suspects: pd.DataFrame) -> str:
    if suspects.empty:
        return "No suspect values."
    reasons = suspects.groupby(["variable", "reason", "treatment"]).size().reset_index(name="values")
    title = f"{counted(len(suspects), 'suspect value')}, and how forecasts treat them"
    return f"{title}\n{_rows(reasons, len(reasons))}\n\n{_rows(suspects, _MOST_SUSPECTS)}"


def _rows(table: pd.DataFrame, most: int) -> str:
    with pd.option_context("display.unicode.east_asian_width", True):
        text = table.head(most).to_string(index=False, float_format="{:.6g}".format)
    return text + (f"\n... and {len(table) - most:,} more" if len(table) > most else "")
