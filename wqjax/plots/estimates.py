"""Figures of the tables in the `Study` that `wqjax.estimate` returns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from wqjax.errors import InputError
from wqjax.estimation.splits import MEAN_BASELINE
from wqjax.indices import doe
from wqjax.plots.style import BLUE, COLOURS, GREY, figure, heat_map, labels

SCATTER_SAMPLES, LINE_SAMPLES, NUMBERED_VARIABLES = 1500, 20, 18
PANELS_ACROSS, PANEL_SIDE, PANEL_GAP = 3, 250, 100
SPLIT_NAMES = {"station": "unseen stations", "time": "later times", "random": "random split"}


def against_observed(estimates: pd.DataFrame) -> go.Figure:
    """The estimated against the observed index, with a panel for each split and model."""
    tests = _tests(estimates.dropna(subset="index"))
    most = max(map(len, tests.values()))
    drawn = f" ({SCATTER_SAMPLES:,} test samples drawn at random)" * (most > SCATTER_SAMPLES)
    panels, places = _panels(list(tests), f"Estimated against observed index{drawn}", "Observed", "Estimated")
    lowest = min(rows[["observed", "index"]].min().min() for rows in tests.values())
    ends = [10 * np.ceil(lowest / 10 - 1.1).clip(0), 100]
    dots = {"color": BLUE, "size": 4, "opacity": 0.35 if most > SCATTER_SAMPLES / 5 else 0.7}
    for rows, place in zip(tests.values(), places, strict=True):
        shown = _some(rows, SCATTER_SAMPLES)
        x, y = (shown[name].to_numpy(np.float32) for name in ("observed", "index"))
        hover = "Observed %{x:.1f}, estimated %{y:.1f}<extra></extra>"
        panels.add_scatter(x=x, y=y, mode="markers", marker=dots, hovertemplate=hover, **place)
        panels.add_scatter(x=ends, y=ends, mode="lines", line={"color": GREY, "width": 1}, hoverinfo="skip", **place)
        error = np.sqrt(((rows["index"] - rows["observed"]) ** 2).mean())
        corner = {"x": ends[0], "y": ends[1], "xanchor": "left", "yanchor": "top", "showarrow": False}
        panels.add_annotation(text=f" RMSE {error:.2f}, n = {len(rows):,}", **corner, **place)
    return panels.update_xaxes(range=ends).update_yaxes(range=ends)


def sample_by_sample(estimates: pd.DataFrame) -> go.Figure:
    """The observed and the estimated index of a few test samples, the same ones for each model."""
    tests = _tests(estimates.dropna(subset="index"))
    panels, places = _panels(list(tests), "Test samples drawn at random", "Sample", "Index")
    for rows, place in zip(tests.values(), places, strict=True):
        shown = _some(rows, LINE_SAMPLES)
        for name, column, colour in (("Observed", "observed", GREY), ("Estimated", "index", COLOURS[1])):
            key = {"name": name, "legendgroup": name, "showlegend": place is places[0]}
            panels.add_scatter(x0=1, y=shown[column], mode="lines+markers", line_color=colour, **key, **place)
    return _with_legend(panels.update_yaxes(matches="y"))


def confusion(classes: pd.DataFrame) -> go.Figure:
    """A confusion matrix for each split and model: counts, shaded by their share of the observed class."""
    tests = _tests(classes)
    panels, places = _panels(list(tests), "Confusion matrices", "Estimated class", "Observed class")
    for rows, place in zip(tests.values(), places, strict=True):
        counts = rows[[f"as_{name}" for name in doe.CLASSES]].to_numpy(int)
        panels.add_heatmap(
            z=counts / counts.sum(axis=1, keepdims=True).clip(1),
            x=doe.CLASSES,
            y=list(rows["class"]),
            text=counts,
            texttemplate="%{text}",
            textfont_size=12,
            hovertemplate="%{z:.0%} of class %{y} estimated as %{x}<extra></extra>",
            coloraxis="coloraxis",
            **place,
        )
    shading = {"colorscale": "Blues", "cmin": 0, "cmax": 1, "showscale": False}
    return panels.update_yaxes(autorange="reversed").update_layout(coloraxis=shading)


def class_scores(classes: pd.DataFrame) -> go.Figure:
    """Precision, recall and F1 by class, with a panel for each split and model."""
    tests = _tests(classes)
    panels, places = _panels(list(tests), "Precision, recall and F1", "Class", "Score")
    for rows, place in zip(tests.values(), places, strict=True):
        for name, colour in zip(("precision", "recall", "F1"), COLOURS, strict=False):
            key = {"name": name, "legendgroup": name, "showlegend": place is places[0]}
            panels.add_bar(x=list(rows["class"]), y=rows[name], marker_color=colour, **key, **place)
    return _with_legend(panels.update_yaxes(range=[0, 1]))


def sensitivity(ranking: pd.DataFrame) -> go.Figure:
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
        groups = {name: (rows["variable"], rows["rise"]) for name, rows in _tests(ranking).items()}
    bars = [
        go.Bar(y=labels(names), x=values - start, base=start, customdata=values, name=name, orientation="h")
        for name, (names, values) in groups.items()
    ]
    inputs = len({name for bar in bars for name in bar.y})
    drawn = figure(bars, title, x, height=150 + inputs * (12 + 10 * len(bars)), showlegend=len(bars) > 1)
    drawn.update_traces(hovertemplate="%{y}: %{customdata:.3f}")
    return drawn.update_yaxes(type="category", autorange="reversed", dtick=1, showgrid=False)


def selection(steps: pd.DataFrame) -> go.Figure:
    """The error as the best inputs are added one by one."""
    traces = [
        go.Scatter(y=labels(f"+ {name}" for name in steps["added"]), x=steps[f"{side}_RMSE"], name=side.capitalize())
        for side in ("validation", "test")
    ]
    drawn = figure(traces, "Error as inputs are added", "RMSE (index points)", height=150 + 30 * len(steps))
    return drawn.update_yaxes(type="category", autorange="reversed")


def correlation(table: pd.DataFrame) -> go.Figure:
    """Pearson correlations among the inputs and the index."""
    pairs = table.melt("variable", var_name="other", value_name="r")
    drawn = heat_map(pairs, "variable", "other", "r", "Pearson correlation", ".2f", colorscale="RdBu_r", zmid=0)
    drawn.update_traces(zmin=-1, zmax=1, showscale=True, colorbar={"thickness": 12, "lenmode": "pixels", "len": 180})
    if len(table) > NUMBERED_VARIABLES:
        drawn.update_traces(texttemplate="").update_layout(height=300 + 16 * len(table), font_size=10)
    else:
        drawn.update_layout(height=260 + 28 * len(table))
    return drawn.update_xaxes(title="", dtick=1).update_yaxes(title="", dtick=1)


def _tests(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The rows of each split and model, by their heading."""
    models = table[table["model"] != MEAN_BASELINE]
    if models.empty:
        raise InputError("The table has no model's results to draw. Give a table from `wqjax.estimate`.")
    tests = models.groupby(["split", "model"], sort=False)
    return {f"{model}, {SPLIT_NAMES[str(split)]}": rows for (split, model), rows in tests}


def _some(rows: pd.DataFrame, count: int) -> pd.DataFrame:
    return rows.sample(min(count, len(rows)), random_state=0)


def _panels(headings: Sequence[str], title: str, x: str, y: str) -> tuple[go.Figure, list[dict[str, int]]]:
    """An empty figure of square panels, and each one's place in it."""
    across = min(len(headings), PANELS_ACROSS)
    down = -(-len(headings) // across)
    width, height = (count * (PANEL_SIDE + PANEL_GAP) - PANEL_GAP for count in (across, down))
    whole = max(width + 80, 520)  # room for the title
    margin = {"l": 60, "r": whole - width - 60, "t": 90, "b": 50}
    panels = make_subplots(
        down,
        across,
        subplot_titles=labels(headings),
        horizontal_spacing=PANEL_GAP / width,
        vertical_spacing=PANEL_GAP / height,
        figure=figure([], title, margin=margin, showlegend=False, width=whole, height=height + 140),
    )
    panels.update_layout(title={"y": 1, "yanchor": "top", "pad_t": 16}).update_annotations(font_size=13, yshift=4)
    panels.update_xaxes(title={"text": x, "standoff": 6}).update_yaxes(title={"text": y, "standoff": 6})
    return panels, [{"row": number // across + 1, "col": number % across + 1} for number in range(len(headings))]


def _with_legend(panels: go.Figure) -> go.Figure:
    return panels.update_layout(showlegend=True, legend={"orientation": "h", "y": 0, "yref": "container"})
