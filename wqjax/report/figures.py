"""Plotly figures of forecasting results."""

import pandas as pd
import plotly.graph_objects as go
from plotly.colors import qualitative

from wqjax.report.page import plain


def figure(traces: list[go.Scatter] | list[go.Heatmap], title: str, x: str = "", y: str = "") -> go.Figure:
    # No template: validating one takes longer than drawing the rest of a report.
    axes = {"xaxis": {"title": x, "automargin": True}, "yaxis": {"title": y, "automargin": True}}
    return go.Figure(traces, {"title": plain(title), "template": {}, "height": 400, **axes})


def lines(table: pd.DataFrame, x: str, y: str, by: str, title: str, y_title: str) -> go.Figure:
    traces = [go.Scatter(x=rows[x], y=rows[y], name=plain(str(name))) for name, rows in table.groupby(by, sort=False)]
    return figure(traces, title, x.capitalize(), y_title)


def loss_curves(history: pd.DataFrame, by: str, title: str = "Training (dotted) and validation loss") -> go.Figure:
    """The first stage of training, averaged within each value of `by`."""
    first = history[(history["stage"] == "train") & ~history["diverged"].astype(bool)]
    means = first.groupby([by, "step"], sort=False)[["train_loss", "validation_loss"]].mean().reset_index()
    traces = []
    for number, (name, rows) in enumerate(means.groupby(by, sort=False)):
        label, colour = plain(str(name)), qualitative.Dark24[number % len(qualitative.Dark24)]
        for column, dash in (("train_loss", "dot"), ("validation_loss", "solid")):
            style = {
                "line": {"color": colour, "dash": dash},
                "legendgroup": label,
                "showlegend": dash == "dot",
            }
            traces.append(go.Scatter(x=rows["step"], y=rows[column], name=label, mode="lines", **style))
    return figure(traces, title, "Step", "Loss")


def heat_map(table: pd.DataFrame, rows: str, columns: str, values: str, title: str) -> go.Figure:
    grid = table.pivot_table(values, rows, columns, sort=False)
    labels = {
        "x": [plain(str(name)) for name in grid.columns],
        "y": [plain(str(name)) for name in grid.index],
    }
    cells = go.Heatmap(z=grid.to_numpy(), texttemplate="%{z:.3f}", colorscale="Blues", **labels)
    return figure([cells], title, columns.capitalize(), rows.capitalize())
