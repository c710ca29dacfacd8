"""The simple forecasts that a model has to beat, besides persistence."""

import numpy as np
from jaxtyping import Float, Int

from wqjax.data import Panel
from wqjax.data.grid import DAY, WEEK
from wqjax.features import gappy
from wqjax.features.seasons import YEAR

MEDIAN_SPANS = (5, 12, 24, 60)
# Each cycle's seconds, and the shortest and longest time step that it suits.
CYCLES = {"day": (DAY, 0, DAY / 2), "week": (WEEK, 0, DAY), "year": (YEAR, DAY, YEAR / 2)}
EARLIER_CYCLES = 7
# The start of the name of each one's column.
SIMPLE = "simple: "


def simple_columns(
    panel: Panel, origin: Int[np.ndarray, " example"], station: Int[np.ndarray, " example"], tasks: int, horizon: int
) -> dict[str, Float[np.ndarray, "example task lead"]]:
    """Each by its name, from the readings up to `origin`, a step of the panel. NaN where it lacks them."""
    values, forecasts = panel.values[..., :tasks], {}
    recent = _taken(values, origin[:, None] - np.arange(max(MEDIAN_SPANS)), station)
    for span in MEDIAN_SPANS:
        median = gappy.median(recent[..., :span])
        forecasts[f"median of {span} steps"] = np.broadcast_to(median[..., None], (*median.shape, horizon))
    for name, (seconds, shortest, longest) in CYCLES.items():
        if shortest <= panel.grid.seconds <= longest:
            last, median = _seasonal(values, origin, station, horizon, seconds / panel.grid.seconds)
            forecasts |= {f"a {name} before": last, f"median of earlier {name}s": median}
    return {SIMPLE + name: forecast for name, forecast in forecasts.items()}


def _seasonal(
    values: np.ndarray, origin: np.ndarray, station: np.ndarray, horizon: int, cycle: float
) -> Float[np.ndarray, "2 example task lead"]:
    """The value at the same point of the last cycle that the origin knows, and the median over several."""
    _, stations, tasks = values.shape
    lead = np.arange(1, horizon + 1)
    skipped = np.ceil(lead / cycle)
    forecasts = np.empty((2, len(origin), horizon, tasks), np.float32)
    for cycles in np.unique(skipped):
        leads = lead[skipped == cycles]
        # Overlapping origins share their targets, so each is worked out once.
        targets, target = np.unique((origin[:, None] + leads) * stations + station[:, None], return_inverse=True)
        back = np.round(cycle * (cycles + np.arange(EARLIER_CYCLES))).astype(int)
        earlier = _taken(values, (targets // stations)[:, None] - back, targets % stations)
        found = np.stack([earlier[..., 0], gappy.median(earlier)])
        forecasts[:, :, leads - 1] = found[:, target.reshape(len(origin), len(leads))]
    return forecasts.swapaxes(2, 3)


def _taken(
    values: np.ndarray, steps: Int[np.ndarray, "row step"], station: Int[np.ndarray, " row"]
) -> Float[np.ndarray, "row task step"]:
    return np.where(steps[..., None] >= 0, values[steps.clip(0), station[:, None]], np.nan).swapaxes(1, 2)
