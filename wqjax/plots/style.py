"""What all figures share: the look, and users' names as text.

A figure is built as the plain dicts of Plotly's JSON schema, which is all that a report needs. Plotly's own classes
take longer to load and validate than a report takes to write, so only `as_plotly` uses them.
"""

import functools
import html
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias

import pandas as pd

from wqjax.errors import InputError

if TYPE_CHECKING:
    import plotly.graph_objects as go

Figure: TypeAlias = dict[str, Any]
P = ParamSpec("P")

BLUE, RED, GREY = "#1565c0", "#c62828", "#546e7a"
# Okabe and Ito's colours, which colour-blind readers can tell apart, then darker ones for crowded figures.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
COLOURS += ["#000000", "#882255", "#999933", "#332288", "#888888", "#661100", "#44aa99"]
SYMBOLS = ["circle", "square", "diamond", "triangle-up", "x", "triangle-down", "cross", "star"]
BLUES = [[0, "#f7fbff"], [0.5, "#6baed6"], [1, "#08306b"]]
BLUE_TO_RED = [[0, "#2166ac"], [0.5, "#f7f7f7"], [1, "#b2182b"]]
PIXELS_PER_LETTER, MOST_NUMBERED_COLUMNS = 7, 18
PERCENT = {"tickformat": ".0%", "hoverformat": ".1%"}
NAMES_DOWN = {"type": "category", "autorange": "reversed", "showgrid": False}
_AXIS = {"automargin": True, "gridcolor": "#e9edf2", "zeroline": False, "showline": True, "linecolor": "#90a0ad"}
TEMPLATE = {
    "layout": {
        "font": {"family": "Helvetica, Arial, sans-serif", "size": 12, "color": "#1d2733"},
        "title": {"x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 12}, "font": {"size": 15}},
        "colorway": COLOURS,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "margin": {"t": 80, "r": 12, "b": 24, "l": 40},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def as_plotly(draw: Callable[P, Figure]) -> "Callable[P, go.Figure]":
    @functools.wraps(draw, assigned=("__name__", "__qualname__", "__doc__"))
    def drawn(*arguments: P.args, **keywords: P.kwargs) -> "go.Figure":
        import plotly.graph_objects as go

        return go.Figure(draw(*arguments, **keywords))

    return drawn


def plain(text: object) -> str:
    """Users' text for a figure, where Plotly would read tags."""
    return html.escape(str(text), quote=False)


def labels(names: Iterable[object]) -> list[str]:
    return [plain(name) for name in names]


def require_rows(table: pd.DataFrame, what: str) -> None:
    if table.empty:
        raise InputError(f"This run has no {what} to draw.")


def axis(title: str, **settings: Any) -> dict[str, Any]:
    return {"title": {"text": plain(title), "standoff": 6}, **settings}


def figure(traces: Sequence[dict[str, Any]], title: str, **layout: Any) -> Figure:
    usual = {"template": TEMPLATE, "height": 380, "title": {"text": plain(title)}}
    return {"data": list(traces), "layout": usual | layout}


def lines(table: pd.DataFrame, x: str, y: str, by: str, **look: Any) -> list[dict[str, Any]]:
    """A trace for each value of `by`, with a marker of its own so that it survives a grey print."""
    return [
        {"x": rows[x], "y": rows[y], "name": plain(name), "marker": {"symbol": SYMBOLS[n % len(SYMBOLS)]}, **look}
        for n, (name, rows) in enumerate(table.groupby(by, sort=False))
    ]


def heat_map(
    table: pd.DataFrame, rows: str, columns: str, values: str, title: str, cell: str = ".3f", **colours: Any
) -> Figure:
    """`cell` is the d3 format of the numbers. Where they would not fit, a colour bar takes their place."""
    grid = table.pivot_table(values, rows, columns, sort=False)
    numbered = len(grid.columns) <= MOST_NUMBERED_COLUMNS
    cells = {"type": "heatmap", "z": grid.to_numpy().round(4), "x": labels(grid.columns), "y": labels(grid.index)}
    look = {"name": "", "xgap": 1, "ygap": 1, "zhoverformat": cell, "colorscale": BLUES, "showscale": not numbered}
    look |= {"texttemplate": f"%{{z:{cell}}}" * numbered, "colorbar": {"thickness": 10, "tickformat": cell}}
    longest = max((len(str(name)) for name in grid.columns), default=0)
    height = 130 + (28 if numbered else 16) * len(grid) + PIXELS_PER_LETTER * min(longest, 30)
    across = {"type": "category", "showgrid": False}
    return figure([cells | look | colours], title, height=height, xaxis=across, yaxis=NAMES_DOWN)
