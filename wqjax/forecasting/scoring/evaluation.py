"""Lines forecasts up with what was observed, and with what the simple forecasts would have said."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data import Panel
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.forecasting.prediction import Prediction, rounded
from wqjax.forecasting.scoring.simple import simple_columns
from wqjax.forecasting.warning.readings import Readings
from wqjax.models.losses import miss

FLOAT32_DIGITS = 7
NOMINAL_COVERAGES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95)


def observations(prediction: Prediction, panel: Panel) -> Readings:
    """What the panel holds at each example, task and lead."""
    _, tasks, horizon, _ = prediction.knots.shape
    steps = _origins_in(panel, prediction)[:, None] + np.arange(1, horizon + 1)
    found = Readings.at(panel, steps, prediction.station, tasks)
    return found._replace(values=rounded(found.values, FLOAT32_DIGITS))


def scored_cells(prediction: Prediction, observed: Readings, panel: Panel | None = None) -> pd.DataFrame:
    """The forecasts that can be scored: observed, in a series that has a recent value to persist.

    With the `panel` that they were made from, each other simple forecast has a column too.
    """
    shape = prediction.knots.shape[:-1]
    simple = simple_columns(panel, _origins_in(panel, prediction), prediction.station, *shape[1:]) if panel else {}
    cells = prediction.table(
        USUAL_QUANTILES,
        lead=np.broadcast_to(np.arange(1, shape[2] + 1), shape),
        observed=observed.values,
        censored=observed.censored,
        persistence=np.broadcast_to(_last_values(prediction), shape),
        **simple,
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


def _origins_in(panel: Panel, prediction: Prediction) -> np.ndarray:
    return np.asarray(prediction.origin - panel.grid.index_of(panel.times[:1]))


def _last_values(prediction: Prediction) -> Float[np.ndarray, "example task 1"]:
    return rounded(prediction.recent.latest().values, FLOAT32_DIGITS)
