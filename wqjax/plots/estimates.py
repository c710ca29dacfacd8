"""Figures of the tables in the `Study` that `wqjax.estimate` returns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from wqjax.errors import InputError
from wqjax.estimation.splits import MEAN_BASELINE
from wqjax.indices import doe
from wqjax.plots.style import (
    BLUE,
    BLUE_TO_RED,
    BLUES,
    COLOURS,
    GREY,
    NAMES_DOWN,
    Figure,
    axis,
    figure,
    heat_map,
    labels,
)

SCATTER_SAMPLES, LINE_SAMPLES = 1500, 20
PANELS_ACROSS, PANEL_HEIGHT = 3, 320
SPLIT_NAMES = {"station": "unseen stations", "time": "later times", "random": "random split"}

Traces = list[dict[str, Any]]


def against_observed(estimates: pd.DataFrame) -> Figure:
    """The estimated against the observed index, with a panel for each split and model."""
    tests = by_test(estimates.dropna(subset="index"))
    most = max(map(len, tests.values()))
    lowest = min(rows[["observed", "index"]].min().min() for rows in tests.values())
    ends = [10 * np.ceil(lowest / 10 - 1.1).clip(0), 100]
    dots = {"color": BLUE, "size": 4, "opacity": 0.35 if most > SCATTER_SAMPLES / 5 else 0.7}
    look = {"mode": "markers", "marker": dots, "hovertemplate": "Observed %{x:.1f}, estimated %{y:.1f}<extra></extra>"}
    diagonal = {"x": ends, "y": ends, "mode": "lines", "line": {"color": GREY, "width": 1}, "hoverinfo": "skip"}
    shown = {heading: _some(rows, SCATTER_SAMPLES) for heading, rows in tests.items()}
    panels: dict[str, Traces] = {
        name: [{"x": rows["observed"], "y": rows["index"], **look}, diagonal] for name, rows in shown.items()
    }
    title = "Estimated against observed index" + f" ({SCATTER_SAMPLES:,} random test samples)" * (
        most > SCATTER_SAMPLES
    )
    return _panels(panels, title, axis("Observed", range=ends), axis("Estimated", range=ends))


def sample_by_sample(estimates: pd.DataFrame) -> Figure:
    """The observed and the estimated index of a few test samples, the same ones for each model."""
    panels: dict[str, Traces] = {
        heading: [
            {"x": np.arange(len(shown := _some(rows, LINE_SAMPLES))) + 1, "y": shown["observed"], "name": "Observed"}
            | {"line": {"color": GREY}},
            {"x": np.arange(len(shown)) + 1, "y": shown["index"], "name": "Estimated"}
            | {"line": {"color": COLOURS[1], "dash": "dot"}},
        ]
        for heading, rows in by_test(estimates.dropna(subset="index")).items()
    }
    return _panels(panels, "Test samples drawn at random", axis("Sample"), axis("Index"))


def confusion(classes: pd.DataFrame) -> Figure:
    """A confusion matrix for each split and model: counts, shaded by their share of the observed class."""
    look = {"type": "heatmap", "x": doe.CLASSES, "colorscale": BLUES, "zmin": 0, "zmax": 1, "showscale": False}
    look |= {"texttemplate": "%{text}", "hovertemplate": "%{z:.0%} of class %{y} estimated as %{x}<extra></extra>"}
    panels = {}
    for heading, rows in by_test(classes).items():
        counts = rows[[f"as_{name}" for name in doe.CLASSES]].to_numpy(int)
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        panels[heading] = [{"z": shares, "y": list(rows["class"]), "text": counts, "textfont": {"size": 12}, **look}]
    return _panels(panels, "Confusion matrix", axis("Estimated class"), axis("Observed class", **NAMES_DOWN))


def sensitivity(ranking: pd.DataFrame) -> Figure:
    """How much each input matters, from a study's `sensitivity` (refits without it) or `permutation` (shuffles)."""
    if ranking.empty:
        raise InputError("The table is empty. Draw the study's `permutation`, or estimate with sensitivity=True.")
    if "without" in ranking:
        # A forest that is never wrong has no ratio to draw.
        measure = "ratio" if np.isfinite(ranking["ratio"]).all() else "misclassification"
        start = int(measure == "ratio")
        title, x = "Refitting without each input", "Misclassification rate" + ", over that with every input" * start
        rankings = ranking.groupby("among", sort=False)
        groups = {f"Among {among}": (rows["without"], rows[measure]) for among, rows in rankings}
    else:
        title, x, start = "Shuffling each input among the test samples", "Rise in RMSE (index points)", 0
        groups = {name: (rows["variable"], rows["rise"]) for name, rows in by_test(ranking).items()}
    look = {"type": "bar", "orientation": "h", "base": start, "hovertemplate": "%{y}: %{customdata:.3f}"}
    bars = [
        {"y": labels(names), "x": values - start, "customdata": values, "name": name, **look}
        for name, (names, values) in groups.items()
    ]
    height = 150 + len({name for names, _ in groups.values() for name in names}) * (8 + 10 * len(bars))
    return figure(bars, title, height=height, showlegend=len(bars) > 1, xaxis=axis(x), yaxis=NAMES_DOWN | {"dtick": 1})


def selection(steps: pd.DataFrame) -> Figure:
    """The error as the best inputs are added one by one."""
    names = labels(f"+ {name}" for name in steps["added"])
    traces = [
        {"y": names, "x": steps[f"{side}_RMSE"], "name": side.capitalize(), "line": {"dash": dash}}
        for side, dash in (("validation", "dot"), ("test", "solid"))
    ]
    height, errors = 150 + 30 * len(steps), axis("RMSE (index points)")
    return figure(traces, "Error as inputs are added", height=height, xaxis=errors, yaxis=NAMES_DOWN)


def correlation(table: pd.DataFrame) -> Figure:
    """Pearson correlations among the inputs and the index."""
    pairs = table.melt("variable", var_name="other", value_name="r")
    colours = {"colorscale": BLUE_TO_RED, "zmin": -1, "zmax": 1}
    return heat_map(pairs, "variable", "other", "r", "Pearson correlation", ".2f", **colours)


def by_test(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each split and model, by their heading."""
    models = table[table["model"] != MEAN_BASELINE]
    if models.empty:
        raise InputError("The table has no model's results to draw. Give a table from `wqjax.estimate`.")
    tests = models.groupby(["split", "model"], sort=False)
    return {f"{model}, {SPLIT_NAMES[str(split)]}": rows for (split, model), rows in tests}


def _some(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sample(min(count, len(rows)), random_state=0)


def _panels(panels: Mapping[str, Traces], title: str, x: dict[str, Any], y: dict[str, Any]) -> Figure:
    """A grid with a panel of traces under each heading. Traces with a name make the legend."""
    across = min(len(panels), PANELS_ACROSS)
    down = -(-len(panels) // across)
    traces, headings = [], []
    axes: dict[str, Any] = {}
    for number, (heading, own) in enumerate(panels.items(), 1):
        n = str(number) if number > 1 else ""
        traces += [each | {"xaxis": f"x{n}", "yaxis": f"y{n}", "showlegend": not n and "name" in each} for each in own]
        axes |= {f"xaxis{n}": x, f"yaxis{n}": y}
        above = {"xref": f"x{n} domain", "yref": f"y{n} domain", "x": 0.5, "y": 1, "yanchor": "bottom"}
        headings.append({"text": heading, "showarrow": False, **above})
    if len(panels) == 1:
        return figure(traces, f"{title}: {next(iter(panels))}", **axes)
    grid = {"rows": down, "columns": across, "pattern": "independent", "xgap": 0.25, "ygap": 0.3}
    return figure(traces, title, grid=grid, annotations=headings, height=100 + PANEL_HEIGHT * down, **axes)
