"""Figures of the table that `wqjax.score` returns."""

import numpy as np
import pandas as pd

from wqjax.errors import InputError
from wqjax.indices.standings import Period, choose_period, class_names, latest, ranked
from wqjax.plots.style import Figure, axis, figure, labels

# From good to bad, without a green to mistake for a red. Only GB 3838 has a sixth class.
CLASS_COLOURS = ("#2166ac", "#92c5de", "#fbe28a", "#f4984f", "#d12f2a", "#5a0a2b")
# What a page can hold, and what its width can show.
MAX_CELLS, MAX_COLUMNS, MAX_BARS = 150_000, 450, 60
ROW_HEIGHT, MIN_ROWS, MAX_ROWS = 14, 5, 150
TIME_FORMATS = {"hour": "%Y-%m-%d %H h", "day": "%Y-%m-%d", "week": "week around %Y-%m-%d", "month": "%b %Y"}
TIME_FORMATS |= {"quarter": "%Y Q%q", "year": "%Y"}


def classes(scores: pd.DataFrame) -> Figure:
    """Each station's class over time, with the station that is worst at its latest sample on top.

    A cell is the worst class in its period, which the title names. Past 150 stations, not every one is labelled.
    """
    rows = _drawable(scores)
    return class_map(rows, latest(rows)["station"].tolist(), map_times(rows))


def class_shares(scores: pd.DataFrame) -> Figure:
    """The share of the table's rows in each class, over time."""
    rows, names = _drawable(scores), class_names(scores)
    period = choose_period(rows, MAX_BARS)
    shares = pd.crosstab(rows["time"].dt.to_period(period.code), rows["rank"], normalize="index")
    spans = pd.PeriodIndex(shares.index)
    starts, lengths = spans.start_time, spans.end_time - spans.start_time
    shares = shares.reindex(columns=range(len(names)), fill_value=0)
    look = {"type": "bar", "x": starts + lengths / 2, "width": 0.94 * lengths.total_seconds() * 1000}
    bars = [
        {"y": 100 * shares[rank], "name": name, "marker": {"color": colour, "line": {"width": 0}}, **look}
        for rank, (name, colour) in enumerate(zip(names, CLASS_COLOURS, strict=False))
    ]
    return figure(
        bars,
        f"Classes in each {period.name}",
        barmode="stack",
        xaxis={"hoverformat": TIME_FORMATS[period.name], "ticklabelmode": "period"},
        yaxis=axis("Share (%)", range=[0, 100]),
    )


def map_times(rows: pd.DataFrame) -> tuple[Period, pd.PeriodIndex] | None:
    """The columns of a `class_map` of `ranked` rows. There are none if no station has a second time."""
    times = rows.groupby("station")["time"].nunique()
    if times.max() == 1:
        return None
    period = choose_period(rows, min(MAX_COLUMNS, max(1, MAX_CELLS // len(times))))
    return period, pd.period_range(rows["time"].min(), rows["time"].max(), freq=period.code)


def class_map(rows: pd.DataFrame, stations: list[str], times: tuple[Period, pd.PeriodIndex] | None) -> Figure:
    """Some of the stations in `ranked` rows, over the `map_times` of them all."""
    names = class_names(rows)
    rows = rows[rows["station"].isin(stations)]
    if times:
        period, spans = times
        worst = rows.groupby(["station", rows["time"].dt.to_period(period.code)])["rank"].max().unstack()
        worst, edges = worst.reindex(columns=spans), [*spans.start_time, spans[-1].end_time.ceil("s")]
        title, when = f"The worst class in each {period.name}", f", %{{x|{TIME_FORMATS[period.name]}}}"
    else:
        worst, edges = rows.groupby("station")[["rank"]].max(), None
        title, when = "The class of each station", ""
    ranks = worst.reindex(stations).to_numpy(np.float32)
    colours = CLASS_COLOURS[: len(names)]
    cells = {
        "type": "heatmap",
        "z": ranks,
        "x": edges,
        "y": labels(stations),
        "text": np.array([*names, ""])[np.nan_to_num(ranks, nan=-1).astype(int)],
        "hovertemplate": f"%{{y}}{when}: %{{text}}<extra></extra>",
        "hoverongaps": False,
        "colorscale": [[rank / (len(names) - 1), colour] for rank, colour in enumerate(colours)],
        "zmin": 0,
        "zmax": len(names) - 1,
        "showscale": False,
        "ygap": int(len(stations) <= MAX_ROWS),
    }
    # A heat map has no legend of its own.
    keys = [
        {"x": [None], "y": [None], "name": name, "mode": "markers"}
        | {"marker": {"color": colour, "symbol": "square", "size": 14}}
        for name, colour in zip(names, colours, strict=True)
    ]
    return figure(
        [cells, *keys],
        title,
        height=130 + ROW_HEIGHT * int(np.clip(len(stations), MIN_ROWS, MAX_ROWS)),
        legend={"itemclick": False, "itemdoubleclick": False},
        xaxis={"showgrid": False, "visible": bool(times), "ticks": "outside", "ticklabelmode": "period"},
        yaxis={
            "type": "category",
            "range": [len(stations) - 0.5, -0.5],
            "showgrid": False,
            "tickfont": {"size": 11},
            "dtick": -(-len(stations) // MAX_ROWS),
        },
    )


def _drawable(scores: pd.DataFrame) -> pd.DataFrame:
    rows = ranked(scores)
    if rows.empty:
        raise InputError("No row of the table has a class, so there is nothing to draw.")
    return rows
