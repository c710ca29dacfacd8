"""Figures of how a model trained and what it listens to."""

import numpy as np
import pandas as pd

from wqjax.plots.style import COLOURS, Figure, axis, figure, heat_map, plain, require_rows


def loss_curves(history: pd.DataFrame, by: str = "member") -> Figure:
    """The first stage of training, averaged within each value of `by`."""
    require_rows(history, "losses")
    first = history[(history["stage"] == "train") & ~history["diverged"].astype(bool)]
    means = first.groupby([by, "step"], sort=False)[["train_loss", "validation_loss"]].mean().reset_index()
    validated, traces = means["validation_loss"].notna().any(), []
    curves = {"validation_loss": "solid", "train_loss": "dot"} if validated else {"train_loss": "solid"}
    for number, (key, rows) in enumerate(means.groupby(by, sort=False)):
        name = plain(f"Member {key}" if by == "member" else key)
        for column, dash in curves.items():
            line = {"color": COLOURS[number % len(COLOURS)], "dash": dash, "width": 1.5}
            legend = {"name": name + ", training" * (dash == "dot"), "legendgroup": name, "showlegend": dash == "solid"}
            traces.append({"x": rows["step"], "y": rows[column].round(6), "mode": "lines", "line": line, **legend})
    title = "Training (dotted) and validation loss" if validated else "Training loss"
    scale = "log" if means["train_loss"].max() > 4 * means["train_loss"].min() > 0 else "linear"
    return figure(traces, title, xaxis=axis("Step"), yaxis=axis("Loss", type=scale))


def importance(table: pd.DataFrame) -> Figure:
    """From `Results.importance`."""
    require_rows(table, "importances")
    highest = np.nan_to_num(table["error_rise"].to_numpy(float), posinf=0).max()
    title = "Rise in each variable's error (rows) when a source (columns) is shuffled"
    return heat_map(table, "variable", "source", "error_rise", title, ".1%", zmin=0, zmax=highest)


def gates(table: pd.DataFrame) -> Figure:
    """From `Results.gates`."""
    require_rows(table, "gates")
    title = "Mean gate weight of each variable (rows) on each source (columns)"
    return heat_map(table, "variable", "source", "weight", title, ".2f", zmin=0, zmax=1)
