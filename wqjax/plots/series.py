"""A series' history, forecast, interval and limits."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from wqjax.data import Variable, build_panel, describe_variables, find_variable, infer_grid
from wqjax.data.vocabulary import find_indicator
from wqjax.errors import InputError
from wqjax.indices.gb3838 import WaterBody
from wqjax.plots.style import BLUE, COLOURS, GREY, RED, Figure, axis, figure, plain
from wqjax.reading import read_observations
from wqjax.text import some_of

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
) -> Figure:
    """One series' forecasts, after `history` steps of the `data` that they were made from, less dropped ones."""
    from wqjax.forecasting.warning.limits import resolve_limits  # it loads JAX, which an index report does without

    table = read_observations(data, quiet=True).table
    variables = describe_variables(table)
    chosen, station = variables[find_variable(variables, variable)], str(station)
    forecasts = forecasts.astype({"station": str, "origin": "datetime64[us]", "time": "datetime64[us]"})
    rows = _newest(forecasts[(forecasts["station"] == station) & (forecasts["variable"] == chosen.name)])
    if rows.empty:
        stations = some_of(list(forecasts["station"].unique()), 8)
        raise InputError(f"There is no forecast of {chosen.name} at {station!r}. The stations are {stations}.")
    own = table[(table["station"] == station) & (table["variable"] == chosen.name)]
    panel = build_panel(own, infer_grid(own if own["time"].nunique() > 1 else table), [chosen])
    observed = pd.Series(panel.values.ravel(), panel.times)
    first = max(0, int(panel.times.searchsorted(rows["time"].min())) - history)
    observed = observed.iloc[first:].loc[: rows["time"].max()]

    found = resolve_limits([limits] if isinstance(limits, str) else limits, variables, water_body)
    ends = [end for limit in found if limit.variable == chosen for end in limit.ends_at(station)[:2] if end is not None]
    censored = observed[observed.index.isin(panel.times[panel.censored.ravel() != 0])]
    drawing = blank_series(chosen.name, axis(unit_of(chosen)), len(rows))
    band, readings, median, bounds = drawing["data"]
    band.update(x=[*rows["time"], *rows["time"][::-1]], y=[*rows["q0.9"], *rows["q0.1"][::-1]])
    readings.update(x=observed.index, y=observed.to_numpy())
    bounds.update(x=censored.index, y=censored.to_numpy())
    median.update(x=rows["time"], y=rows["forecast"], customdata=rows[["q0.1", "q0.9"]])
    shapes = limit_lines(("Limit", end) for end in ends)
    drawing["layout"].update(title={"text": plain(f"{chosen.name} at {station}")}, height=380, shapes=shapes)
    return drawing


def blank_series(title: str, values: dict[str, Any], steps: int) -> Figure:
    """The interval, the readings, the median and the bounds, without their values. A report's page fills them in."""
    band = {"fill": "toself", "fillcolor": BAND, "line": {"color": BAND, "width": 8 * (steps == 1)}}
    # Over a long test the forecasts lie on the readings, and need a colour that stands out from them.
    line = {"color": BLUE, "width": 2} if steps <= MOST_MARKERS else {"color": COLOURS[1], "width": 1}
    median = {"line": line, "marker": {"size": 5}}
    traces: list[dict[str, Any]] = [
        {"name": "80% interval", "mode": "lines", "hoverinfo": "skip", **band},
        {"name": "Observed", "mode": "lines+markers", "line": {"color": GREY, "width": 1}, "marker": {"size": 3}},
        {"name": "Forecast", "mode": "lines" + "+markers" * (steps <= MOST_MARKERS), "hovertemplate": HOVER, **median},
        {"name": plain("< or > bound"), "mode": "markers", "marker": {"symbol": "diamond-open", "color": GREY}},
    ]
    return figure(traces, title, height=310, hovermode="x unified", yaxis=values)


def limit_lines(limits: Iterable[tuple[str, float]]) -> list[dict[str, Any]]:
    """A shape for each name and value."""
    line = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "line": {"color": RED, "dash": "dash", "width": 1.5}}
    return [
        line | {"y0": end, "y1": end, "name": plain(f"{name}, {end:g}"), "showlegend": True} for name, end in limits
    ]


def unit_of(variable: Variable) -> str:
    usual = find_indicator(variable.indicator)
    return variable.unit or (f"{usual.unit} (assumed)" if usual and usual.unit and usual.name != "pH" else "")


def _newest(forecasts: pd.DataFrame) -> pd.DataFrame:
    """In time order. Where a backtest's forecasts overlap, the one from the latest origin."""
    return forecasts.sort_values(["time", "origin"], kind="stable").drop_duplicates("time", keep="last")
