"""A series' history, forecast, interval and limits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import plotly.graph_objects as go

from wqjax.data import Variable, build_panel, describe_variables, find_variable, infer_grid
from wqjax.data.vocabulary import find_indicator
from wqjax.errors import InputError
from wqjax.indices.gb3838 import WaterBody
from wqjax.plots.style import BLUE, GREY, RED, figure, plain
from wqjax.reading import read_observations
from wqjax.text import some_of

if TYPE_CHECKING:
    from wqjax.forecasting.warning.limits import Limit

MOST_MARKERS = 40
BAND = "rgba(21, 101, 192, 0.2)"
HOVER = "%{y:.4g} (80%: %{customdata[0]:.4g} to %{customdata[1]:.4g})"


def forecast(
    forecasts: pd.DataFrame,
    data: Any,
    station: str,
    variable: str,
    *,
    limits: Sequence[str] = (),
    water_body: WaterBody = "river",
    history: int = 52,
) -> go.Figure:
    """One series' forecasts, after `history` steps of the `data` that they were made from, less dropped ones."""
    from wqjax.forecasting.warning.limits import resolve_limits  # it loads JAX, which an index report does without

    table = read_observations(data, quiet=True).table
    variables = describe_variables(table)
    position = find_variable(variables, variable)
    chosen, station = variables[position], str(station)
    forecasts = forecasts.astype({"station": str, "origin": "datetime64[us]", "time": "datetime64[us]"})
    rows = newest_forecasts(forecasts[(forecasts["station"] == station) & (forecasts["variable"] == chosen.name)])
    if rows.empty:
        stations = some_of(list(forecasts["station"].unique()), 8)
        raise InputError(f"There is no forecast of {chosen.name} at {station!r}. The stations are {stations}.")
    own = table[(table["station"] == station) & (table["variable"] == chosen.name)]
    panel = build_panel(own, infer_grid(own if own["time"].nunique() > 1 else table), [chosen])
    observed = pd.Series(panel.values.ravel(), panel.times)
    first = max(0, int(panel.times.searchsorted(rows["time"].min())) - history)
    observed = observed.iloc[first:].loc[: rows["time"].max()]

    found = resolve_limits([limits] if isinstance(limits, str) else limits, variables, water_body)
    limit = next((each for each in found if each.variable == chosen), None)
    drawing = blank_series(chosen, limit, len(rows))
    band, readings, median, bounds = drawing.data
    band.update(x=[*rows["time"], *rows["time"][::-1]], y=[*rows["q0.9"], *rows["q0.1"][::-1]])
    readings.update(x=observed.index, y=observed.to_numpy())
    censored = observed[observed.index.isin(panel.times[panel.censored.ravel() != 0])]
    bounds.update(x=censored.index, y=censored.to_numpy())
    median.update(x=rows["time"], y=rows["forecast"], customdata=rows[["q0.1", "q0.9"]])
    return drawing.update_layout(title=plain(f"{chosen.name} at {station}"), height=380)


def newest_forecasts(forecasts: pd.DataFrame) -> pd.DataFrame:
    """In time order. Where a backtest's forecasts overlap, the one from the latest origin."""
    in_order = forecasts.sort_values(["time", "origin"], kind="stable")
    return in_order.drop_duplicates(["station", "variable", "time"], keep="last")


def blank_series(variable: Variable, limit: "Limit | None", steps: int) -> go.Figure:
    """The interval, the readings, the median and the bounds, without their values. A report's page fills them in."""
    band = {"fill": "toself", "fillcolor": BAND, "line": {"color": BAND, "width": 8 * (steps == 1)}}
    marks = "lines+markers" if steps <= MOST_MARKERS else "lines"
    traces = [
        go.Scatter(name="80% interval", mode="lines", hoverinfo="skip", **band),
        go.Scatter(name="Observed", mode="lines+markers", line={"color": GREY, "width": 1}, marker_size=3),
        go.Scatter(name="Forecast", mode=marks, line={"color": BLUE, "width": 1.5}, marker_size=5, hovertemplate=HOVER),
    ]
    traces.append(
        go.Scatter(name="A < or > bound", mode="markers", marker={"symbol": "diamond-open", "size": 8, "color": GREY})
    )
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": RED, "dash": "dash", "width": 1.5}}
    ends = [end for end in (limit.usual[:2] if limit else ()) if end is not None]
    shapes = [line | {"y0": end, "y1": end, "name": f"Limit, {end:g}", "showlegend": True} for end in ends]
    layout: dict[str, Any] = {"height": 250, "margin": {"t": 36, "b": 30}, "hovermode": "x unified", "shapes": shapes}
    return figure(traces, variable.name, y=_unit(variable), **layout)


def _unit(variable: Variable) -> str:
    usual = find_indicator(variable.indicator)
    return variable.unit or (f"{usual.unit} (assumed)" if usual and usual.unit and usual.name != "pH" else "")
