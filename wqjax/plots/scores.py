"""Figures of how well forecasts did."""

from typing import Any

import pandas as pd

from wqjax.experiments.printing import model_labels
from wqjax.plots.style import BLUE, GREY, NAMES_DOWN, PERCENT, Figure, axis, figure, labels, lines, plain, require_rows

MOST_POINTS, MOST_RANKED = 3_000, 40
REFERENCE = {"color": GREY, "dash": "dash", "width": 1}
SKILL = axis("Error removed", **PERCENT)


def skill(metrics: pd.DataFrame) -> Figure:
    """Each variable's skill with its 90% interval, from `Results.metrics` or `Results.validation`."""
    require_rows(metrics, "scores")
    middle, low, high = (metrics[name].astype(float) for name in ("skill", "skill_low", "skill_high"))
    reach = {"array": high - middle, "arrayminus": middle - low, "color": GREY}
    bars = {"type": "bar", "x": middle, "y": labels(metrics["variable"]), "orientation": "h", "error_x": reach}
    return _across(
        [bars | {"marker": {"color": "#8fb8e4"}}], len(metrics), "Skill over persistence, by variable", SKILL
    )


def skill_by_lead(metrics_by_lead: pd.DataFrame) -> Figure:
    require_rows(metrics_by_lead, "scores by lead")
    leads = axis("Steps ahead", dtick=1 if metrics_by_lead["lead"].max() < 12 else None)
    traces = lines(metrics_by_lead, "lead", "skill", "variable", mode="lines+markers")
    return figure(traces, "Skill by lead", xaxis=leads, yaxis=SKILL | {"rangemode": "tozero"}, showlegend=True)


def skill_by_station(metrics_by_station: pd.DataFrame) -> Figure:
    """A point for each station; where there are too many, a box for each variable and its outliers."""
    require_rows(metrics_by_station, "scores by station")
    points = "all" if len(metrics_by_station) <= MOST_POINTS else "outliers"
    look = {"type": "box", "boxpoints": points, "pointpos": 0, "jitter": 0.6, "line": {"color": BLUE}}
    look |= {"marker": {"size": 4, "opacity": 0.6}}
    boxes = [
        {"x": rows["skill"].astype(float).round(3), "text": labels(rows["station"]), "name": plain(name), **look}
        for name, rows in metrics_by_station.groupby("variable", sort=False)
    ]
    # One near-constant series can score -5,000%, and would flatten the rest.
    return _across(boxes, 1.5 * len(boxes), "Skill by station", SKILL | {"autorangeoptions": {"clipmin": -1}})


def calibration(intervals: pd.DataFrame) -> Figure:
    """How often central intervals held the observation, from `Results.intervals`. The diagonal is right."""
    require_rows(intervals, "tested intervals")
    return figure(
        lines(intervals, "nominal", "coverage", "variable"),
        "Calibration of the intervals",
        xaxis=axis("Interval", **PERCENT),
        yaxis=axis("Observations inside", **PERCENT),
        shapes=[{"type": "line", "x0": 0, "y0": 0, "x1": 1, "y1": 1, "line": REFERENCE}],
        showlegend=True,
    )


def ranking(table: pd.DataFrame, reference: str = "persistence") -> Figure:
    """The errors of an experiment's first models, with their spread over seeds: first, what they are ranked on."""
    shown = table.head(MOST_RANKED)
    names = labels(shown["study"] + ": " + model_labels(shown) if table["study"].nunique() > 1 else model_labels(shown))
    validation = [("Validation MAE", "validation_mae_ratio", "circle")] * ("validation" in set(shown["ranked_on"]))
    test = [
        ("Test MAE", "mae_ratio", "square-open" if validation else "circle"),
        ("Test RMSE", "rmse_ratio", "diamond-open"),
    ]
    traces = [
        {"x": shown[ratio], "y": names, "name": name, "mode": "markers", "error_x": {"array": shown[f"{ratio}_sd"]}}
        | {"marker": {"symbol": symbol, "size": 8}}
        for name, ratio, symbol in validation + test
    ]
    errors = axis(f"Error over {reference}'s", type="log" if shown["rmse_ratio"].max() > 3 else "linear")
    return _across(traces, len(shown), f"Ranking, by {traces[0]['name']}", errors, reference=1, showlegend=True)


def _across(
    traces: list[dict[str, Any]],
    rows: float,
    title: str,
    x: dict[str, Any],
    reference: float = 0,
    showlegend: bool = False,
) -> Figure:
    """A name on each row, and a dashed line where persistence is."""
    line = {"type": "line", "x0": reference, "x1": reference, "yref": "paper", "y0": 0, "y1": 1, "line": REFERENCE}
    height = 150 + round(24 * rows)
    return figure(traces, title, height=height, showlegend=showlegend, shapes=[line], xaxis=x, yaxis=NAMES_DOWN)
