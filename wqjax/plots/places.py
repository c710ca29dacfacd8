"""A map of stations. It has no background, which would have to come from a network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from wqjax.plots.style import GREY, Figure, axis, figure, labels

KM_PER_DEGREE, SMALLEST_SPAN = 111.2, 0.01
MOST_LABELLED, LARGE_NETWORK = 15, 500


class Kind(NamedTuple):
    """How the stations of one status or class are marked. `symbol` is Plotly's name for the shape of `glyph`."""

    label: str
    colour: str
    glyph: str
    symbol: str


def station_map(places: pd.DataFrame, kinds: Sequence[Kind], title: str) -> Figure:
    """`places` has `station, latitude, longitude` and a position in `kinds`, whose first are drawn on top."""
    latitude, longitude = places["latitude"], places["longitude"]
    if np.ptp(longitude % 360) < np.ptp(longitude) - 1:  # a network across the 180th meridian
        longitude = longitude % 360
    mode = "markers+text" if len(places) <= MOST_LABELLED else "markers"
    look = {"mode": mode, "hovertemplate": "%{text}", "cliponaxis": False}
    # A name runs towards the middle, where it cannot be cut off.
    inwards = np.where(longitude > (longitude.min() + longitude.max()) / 2, "top left", "top right")
    size = 10 if len(places) < LARGE_NETWORK else 6
    traces = [
        {"x": longitude[own].round(5), "y": latitude[own].round(5), "text": labels(places["station"][own])}
        | {"name": kind.label, "legendrank": number, "customdata": list(places["station"][own]), **look}
        | ({"textposition": inwards[own]} if "text" in mode else {})
        | {"marker": {"color": kind.colour, "symbol": kind.symbol, "size": size, "line": {"width": 1, "color": GREY}}}
        for number, kind in reversed(list(enumerate(kinds)))
        if (own := places["kind"] == number).any()
    ]
    squeeze = max(np.cos(np.radians(latitude.mean())), 0.05)
    span = max(np.ptp(longitude) * squeeze, np.ptp(latitude), SMALLEST_SPAN)
    km = 10 ** np.floor(np.log10(span * KM_PER_DEGREE / 2))
    west, south = longitude.min(), latitude.min() - span / 10
    scale_bar = {"type": "line", "x0": west, "x1": west + km / KM_PER_DEGREE / squeeze, "y0": south, "y1": south}
    scale_bar |= {"line": {"color": GREY, "width": 2}, "label": {"text": f"{km:,g} km", "yanchor": "bottom"}}
    return figure(
        traces,
        title,
        height=500,
        showlegend=False,
        shapes=[scale_bar],
        plot_bgcolor="#f8fafc",
        xaxis=axis("Longitude", ticksuffix="°"),
        yaxis=axis("Latitude", ticksuffix="°", scaleanchor="x", scaleratio=1 / squeeze),
    )
