"""The tidy table of observations, and from there to arrays on a time grid."""

from wqjax.data.grid import Grid, infer_grid
from wqjax.data.observations import Observations
from wqjax.data.panel import Panel, build_panel
from wqjax.data.simulation import simulate
from wqjax.data.units import convert
from wqjax.data.variables import Variable, describe_variables, find_variable

__all__ = [
    "Grid",
    "Observations",
    "Panel",
    "Variable",
    "build_panel",
    "convert",
    "describe_variables",
    "find_variable",
    "infer_grid",
    "simulate",
]
