"""The reports of a forecast and of a backtest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from wqjax import plots
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model
from wqjax.forecasting.outlook import Part
from wqjax.forecasting.results import Results
from wqjax.forecasting.warning.limits import Limit
from wqjax.plots.style import figure, labels
from wqjax.report import verdicts
from wqjax.report.page import Block, Section, folded, percent, write_page
from wqjax.report.stations import station_picker
from wqjax.text import counted, time_text

SCORES = ["n", "mae", "rmse", "persistence_mae", "skill", "skill_low", "skill_high", "coverage_80"]
MOST_PERIODS = 200
CALIBRATION = (
    "An 80% interval should hold 80% of the observations. Below the diagonal, intervals are too narrow. "
    "Non-detects and coarse rounding lift a line above it."
)
WARNINGS = (
    "An alarm is a chance of 50% or more, and a lower Brier score is better. Climatology is each station's "
    "rate of breaches before the test period. Where the model's chance is unknown, it raises no alarm."
)
IMPORTANCE = (
    "Each forecast starts from the last value. To see what else it relies on, one source at a time was shuffled "
    "among the validation rows. Rises under about 1% are noise, and related sources cover for each other."
)
UNVALIDATED = (
    "No rows were kept for validation, so the model is untested, and its intervals and chances are uncalibrated."
)
GATES = "The network's gates mix each variable's own inputs with those of the others, in these shares."


def write_forecast_report(results: Results, parts: Sequence[Part], limits: Sequence[Limit], path: Path) -> None:
    results = _named_by_step(results)
    times = results.forecasts["time"]
    sections = [
        Section("Where a limit may be broken", verdicts.on_limits(results.risks, limits)),
        Section("Does the model beat persistence on validation?", _skill(results.validation, parts) or [UNVALIDATED]),
        Section("Likely GB 3838 class", _classes(results.classes)),
        *_details(results, parts, limits),
    ]
    span = " to ".join(dict.fromkeys(map(time_text, (times.min(), times.max()))))
    write_page(f"Forecast for {span}", sections, path)


def write_backtest_report(results: Results, parts: Sequence[Part], limits: Sequence[Limit], path: Path) -> None:
    results = _named_by_step(results)
    by_station = results.metrics_by_station.filter(["station", "variable", *SCORES]).sort_values("skill")
    leads, stations = max(part.model.encoder.horizon for part in parts), results.forecasts["station"].nunique()
    skill = [
        *_drawn(plots.skill, results.metrics),
        *(_drawn(plots.skill_by_lead, results.metrics_by_lead) if leads > 1 else []),
        *(_drawn(plots.skill_by_station, by_station.sort_index()) if stations > 1 else []),
        *folded("Scores by station, worst first", by_station),
        *folded("Scores by group", results.metrics_by_group.filter(["grouping", "group", "variable", *SCORES])),
    ]
    scores = results.warning_scores
    warnings: list[Block] = [WARNINGS, scores.round(4)] if len(scores) else ["No reading could settle a limit."]
    sections = [
        Section(
            "Does the model beat persistence on the test period?",
            _skill(results.metrics, parts) or ["There were no observations to score."],
        ),
        Section("Warnings", warnings if limits else []),
        Section("Skill", skill),
        Section("Intervals", _drawn(plots.calibration, results.intervals, CALIBRATION)),
        *_details(results, parts, limits),
    ]
    times = results.forecasts["time"]
    write_page(f"Backtest from {time_text(times.min())} to {time_text(times.max())}", sections, path)


def _named_by_step(results: Results) -> Results:
    """Where there are several time steps, a variable's scores at each are those of a variable of their own."""
    tables = {name: table for name, table in vars(results).items() if {"time_step", "variable"} <= set(table)}
    named = {name: t.assign(variable=_at_step(t["variable"], t["time_step"])) for name, t in tables.items()}
    return replace(results, **{name: table.drop(columns="time_step") for name, table in named.items()})


def _at_step(variable: Any, step: Any) -> Any:
    return variable + " at " + step + " steps"


def _details(results: Results, parts: Sequence[Part], limits: Sequence[Limit]) -> list[Section]:
    riskiest = list(results.risks["station"]) if len(results.risks) else []
    datasets = [part.dataset for part in parts]
    drivers = _drawn(plots.importance, results.importance, IMPORTANCE) + _drawn(plots.gates, results.gates, GATES)
    return [
        Section("Stations", station_picker(results.forecasts, datasets, limits, riskiest)),
        Section("Data", _data(results, datasets)),
        Section("What drove the forecasts", drivers),
        Section("Training", [block for part in parts for block in _training(part.model)]),
    ]


def _skill(scores: pd.DataFrame, parts: Sequence[Part]) -> list[Block]:
    names = [
        _at_step(each.name, dataset.panel.grid.step) if len(parts) > 1 else each.name
        for _, dataset in parts
        for each in dataset.targets
    ]
    return [*verdicts.on_skill(scores, names), *folded("Scores", scores.filter(["variable", *SCORES]))]


def _classes(classes: pd.DataFrame) -> list[Block]:
    if classes.empty:
        return []
    worst = classes.sort_values(["class", "probability"], ascending=False).drop_duplicates("station")
    shown = worst.assign(probability=worst["probability"].map(percent))
    table = shown[["station", "time", "class", "probability", "deciding", "missing"]].rename(columns=str.capitalize)
    return [
        "Each station at its worst step, worst first. Where an indicator is missing, the true class may be worse.",
        table,
    ]


def _data(results: Results, datasets: Sequence[Dataset]) -> list[Block]:
    coverage, stopped, suspects = results.data_coverage, results.left_out, results.suspects
    dropped = (suspects["treatment"] == "dropped").sum()
    sentences = [
        *(
            f"{counted(len(each.panel.stations), 'station')}, from {time_text(each.panel.times[0])} to "
            f"{time_text(each.panel.times[each.last_step])}, in steps of {each.panel.grid.step}."
            for each in datasets
        ),
        f"{counted(len(suspects), 'suspect value')}, {dropped:,} dropped." if len(suspects) else "No value is suspect.",
        *[f"Not forecast, for want of recent readings: {len(stopped):,} series."] * bool(len(stopped)),
    ]
    return [
        " ".join(sentences),
        *map(_reporting, datasets),
        *folded("Suspect values", suspects),
        *folded("Series that are not forecast", stopped),
        *folded("Coverage by series, sparsest first", coverage.sort_values("share", kind="stable")),
    ]


def _reporting(dataset: Dataset) -> go.Figure:
    panel = dataset.panel
    counts = panel.mask.sum(axis=1)
    length = -(-len(counts) // MOST_PERIODS)
    shares = pd.DataFrame(counts / len(panel.stations)).groupby(np.arange(len(counts)) // length).mean()
    names = labels(variable.name for variable in panel.variables)
    look = {"colorscale": "Blues", "zmin": 0, "zmax": 1, "zhoverformat": ".0%", "colorbar": {"tickformat": ".0%"}}
    cells = go.Heatmap(z=shares.to_numpy().T.round(3), x=panel.times[::length], y=names, ygap=2, name="", **look)
    drawing = figure([cells], "Share of stations with a reading", height=150 + 24 * len(names))
    return drawing.update_yaxes(type="category", autorange="reversed")


def _training(model: Model) -> list[Block]:
    config, encoder, history = model.config, model.encoder, model.history
    about = f"{config.model}, seed {config.seed}, {encoder.horizon} × {encoder.grid.step} ahead."
    if len(history) and (diverged := history.loc[history["diverged"].astype(bool), "member"].nunique()):
        about += f" {counted(diverged, 'member')} diverged and did not count."
    return [about, *_drawn(plots.loss_curves, history)]


def _drawn(plot: Callable[[pd.DataFrame], go.Figure], table: pd.DataFrame, *text: str) -> list[Block]:
    return [] if table.empty else [*text, plot(table)]
