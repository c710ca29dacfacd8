"""What the reports of a forecast and of a backtest say about their data and their model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wqjax.data import Variable
from wqjax.data.provenance import Provenance
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model
from wqjax.forecasting.outlook import Part
from wqjax.forecasting.results import Results
from wqjax.plots import training
from wqjax.plots.series import unit_of
from wqjax.plots.style import BLUES, MOST_NUMBERED_COLUMNS, NAMES_DOWN, Figure, figure, labels
from wqjax.report.page import Block, Section
from wqjax.report.tables import Table
from wqjax.report.wording import described, duration, moment
from wqjax.text import counted

MOST_PERIODS, MOST_SOURCES = 120, 3
IMPORTANCE = (
    "Each forecast starts from the last value. To see what else it relies on, one source at a time was shuffled "
    "among the validation rows. Rises under about 1% are noise, and related sources cover for each other."
)
GATES = "The network's gates mix each variable's own inputs with those of the others, in these shares."


def model_fact(parts: Sequence[Part], trained: Provenance, data: Provenance) -> str:
    when = f" on {moment(trained.made)}" if trained.made else ", at a time that was not recorded,"
    what = "this data" if described(trained) == described(data) else described(trained)
    return f"{parts[0].model.config.model}, fitted{when} to {what}"


def with_units(results: Results, variables: Sequence[Variable]) -> Results:
    """Where the data states no unit for a limit, the one that is assumed."""
    units = {each.name: unit_of(each) for each in variables}
    tables = {name: table for name in ("risks", "station_limits") if len(table := getattr(results, name))}
    return replace(results, **{name: each.assign(unit=each["variable"].map(units)) for name, each in tables.items()})


def named_by_step(table: pd.DataFrame) -> pd.DataFrame:
    """Where there are several time steps, a variable's scores at each are those of a variable of their own."""
    if "time_step" not in table or "variable" not in table:
        return table
    return table.assign(variable=table["variable"] + " at " + table["time_step"] + " steps").drop(columns="time_step")


def scored_names(parts: Sequence[Part]) -> dict[str, str]:
    """The variable behind each name that `named_by_step` gives."""
    return {
        each.name + f" at {dataset.panel.grid.step} steps" * (len(parts) > 1): each.name
        for _, dataset in parts
        for each in dataset.targets
    }


def background(results: Results, parts: Sequence[Part], data: Provenance) -> list[Section]:
    drivers = [
        *_sources(IMPORTANCE, named_by_step(results.importance), "error_rise", training.importance),
        *_sources(GATES, named_by_step(results.gates), "weight", training.gates),
        Table("Series that give early notice of others", results.leaders, True, "leaders.csv"),
        Table("Cycles beside the day or the year", results.cycles, True, "cycles.csv"),
    ]
    return [
        Section("Data", _data(results, [part.dataset for part in parts], data)),
        Section("The model", [*(block for part in parts for block in _training(part.model)), *drivers], "Model"),
    ]


def _data(results: Results, datasets: Sequence[Dataset], data: Provenance) -> list[Block]:
    coverage, stopped, suspects = results.data_coverage, results.left_out, results.suspects
    dropped = (suspects["treatment"] == "dropped").sum()
    sentences = [
        *(
            f"{counted(len(d.panel.stations), 'station')} in steps of {duration(1, d.panel.grid.step)}."
            for d in datasets
        ),
        f"{counted(len(suspects), 'suspect value')}, {dropped:,} dropped." if len(suspects) else "No value is suspect.",
        *[f"Not forecast, for want of recent readings: {len(stopped):,} series."] * bool(len(stopped)),
    ]
    return [
        " ".join(sentences),
        *map(_reporting, datasets),
        Table("Files", pd.DataFrame({"file": data.files if len(data.files) > 1 else ()}), folded=True),
        Table("Suspect values, newest first", suspects.sort_values("time", ascending=False), True, "suspects.csv"),
        Table("Series that are not forecast", stopped, True, "left-out.csv"),
        Table("Coverage, sparsest first", coverage.sort_values("share", kind="stable"), True, "data-coverage.csv"),
    ]


def _reporting(dataset: Dataset) -> Figure:
    panel = dataset.panel
    counts = panel.mask.sum(axis=1)
    length = -(-len(counts) // MOST_PERIODS)
    shares = pd.DataFrame(counts / len(panel.stations)).groupby(np.arange(len(counts)) // length).mean()
    names = labels(variable.name for variable in panel.variables)
    cells = {"type": "heatmap", "z": shares.to_numpy().T.round(3), "x": panel.times[::length], "y": names, "name": ""}
    look = {"colorscale": BLUES, "zmin": 0, "zmax": 1, "zhoverformat": ".0%", "ygap": 2}
    look |= {"colorbar": {"tickformat": ".0%", "thickness": 10}}
    height = 170 + 14 * len(names)
    return figure([cells | look], "Share of stations with a reading", height=height, yaxis=NAMES_DOWN | {"dtick": 1})


def _training(model: Model) -> list[Block]:
    config, encoder, history = model.config, model.encoder, model.history
    about = f"{config.model}, seed {config.seed}, up to {duration(encoder.horizon, encoder.grid.step)} ahead."
    if history.empty:
        return [about]
    if diverged := history.loc[history["diverged"].astype(bool), "member"].nunique():
        about += f" {counted(diverged, 'member')} diverged and did not count."
    return [about, training.loss_curves(history)]


def _sources(text: str, table: pd.DataFrame, column: str, draw: Callable[[pd.DataFrame], Figure]) -> list[Block]:
    """A heat map or, where that would be too fine to read, each variable's main sources."""
    if table.empty:
        return []
    if table["source"].nunique() <= MOST_NUMBERED_COLUMNS:
        return [text, draw(table)]
    main = table.sort_values(column, ascending=False).groupby("variable").head(MOST_SOURCES)
    listed = (main["source"] + main[column].map(": {:.1%}".format)).groupby(main["variable"]).agg("; ".join)
    return [text, Table("Each variable's main sources", listed.rename("main sources").reset_index(), folded=True)]
