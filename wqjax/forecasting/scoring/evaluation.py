"""Lines forecasts up with what was observed, and with what persistence and climatology would have said."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data import Panel, Variable
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.forecasting.prediction import Prediction, rounded
from wqjax.forecasting.warning.limits import Limit, by_task
from wqjax.forecasting.warning.readings import Readings
from wqjax.models.losses import miss

FLOAT32_DIGITS = 7
NOMINAL_COVERAGES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95)


def observations(prediction: Prediction, panel: Panel) -> Readings:
    """What the panel holds at each example, task and lead."""
    _, tasks, horizon, _ = prediction.knots.shape
    origin = prediction.origin - panel.grid.index_of(panel.times[:1])
    found = Readings.at(panel, origin[:, None] + np.arange(1, horizon + 1), prediction.station, tasks)
    return found._replace(values=rounded(found.values, FLOAT32_DIGITS))


def scored_cells(prediction: Prediction, observed: Readings) -> pd.DataFrame:
    """The forecasts that can be scored: observed, in a series that has a recent value to persist."""
    shape = prediction.knots.shape[:-1]
    cells = prediction.table(
        USUAL_QUANTILES,
        lead=np.broadcast_to(np.arange(1, shape[2] + 1), shape),
        observed=observed.values,
        censored=observed.censored,
        persistence=np.broadcast_to(_last_values(prediction), shape),
    )
    return cells.dropna(subset=["observed", "persistence"], ignore_index=True)


def interval_counts(prediction: Prediction, observed: Readings) -> pd.DataFrame:
    """For each variable and central interval, the number of scored cells, and of those that fell inside."""
    truth, censored = observed.values, observed.censored
    scored = prediction.reporting[..., None] & ~np.isnan(truth + _last_values(prediction))
    names, tables = [variable.name for variable in prediction.variables], []
    for nominal in NOMINAL_COVERAGES:
        low, high = (miss(prediction.quantile(round(0.5 + side * nominal, 3)), truth, censored) for side in (-0.5, 0.5))
        counts = {"n": scored.sum(axis=(0, 2)), "inside": (scored & (low >= 0) & (high <= 0)).sum(axis=(0, 2))}
        tables.append(pd.DataFrame({"variable": names, "nominal": nominal, **counts}))
    return pd.concat(tables, ignore_index=True)


def warning_cells(
    prediction: Prediction, observed: Readings, limits: Mapping[Variable, Limit], past: Panel
) -> pd.DataFrame:
    """Each breach or not, and its chance by the model, by persistence and by the station's rate in the `past`."""
    tables = []
    for task, limit in by_task(limits, prediction.variables).items():
        values = past.values[..., task]
        ranges = (values, values) if past.ranges is None else np.moveaxis(past.ranges[:, :, task], -1, 0)
        earlier = pd.DataFrame(limit.breaches(Readings(values, past.censored[..., task], *ranges)), None, past.stations)
        counts = earlier.agg(["sum", "count"]).reindex(columns=prediction.stations, fill_value=0)
        breaches, readings = counts.to_numpy()
        rates = (breaches + breaches.sum() / max(readings.sum(), 1)) / (readings + 1)
        breach = limit.breaches(observed.of_task(task))
        example, lead = np.nonzero(prediction.reporting[:, task, None] & ~np.isnan(breach))
        columns = {
            "variable": prediction.variables[task].name,
            "breach": breach[example, lead] == 1,
            "model": limit.chances(prediction, task)[example, lead],
            "persistence": np.nan_to_num(limit.breaches(prediction.recent.of_task(task).latest()))[example, 0],
            "climatology": rates[prediction.station[example]],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _last_values(prediction: Prediction) -> Float[np.ndarray, "example task 1"]:
    return rounded(prediction.recent.latest().values, FLOAT32_DIGITS)
