"""Lines forecasts up with what was observed, and with what persistence and climatology would have said."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.engine.losses import miss
from wqjax.features.training_set import ahead
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.prediction import Prediction, rounded
from wqjax.forecasting.warning.limits import Limit, breach_chances

FLOAT32_DIGITS = 7
NOMINAL_COVERAGES = (0.2, 0.4, 0.6, 0.8, 0.9, 0.95)


def observed(prediction: Prediction, dataset: Dataset) -> Float[np.ndarray, "example task lead"]:
    """NaN at gaps and at sensor faults."""
    return rounded(_ahead(dataset.panel.values, prediction, dataset, np.nan), FLOAT32_DIGITS)


def scored_cells(prediction: Prediction, dataset: Dataset) -> pd.DataFrame:
    """The forecasts that can be scored: observed, in a series that has a recent value to persist."""
    shape = prediction.knots.shape[:-1]
    cells = prediction.table(
        USUAL_QUANTILES,
        lead=np.broadcast_to(np.arange(1, shape[2] + 1), shape),
        observed=observed(prediction, dataset),
        censored=_ahead(dataset.panel.censored, prediction, dataset, 0),
        persistence=np.broadcast_to(_last_values(prediction)[..., None], shape),
    )
    return cells.dropna(subset=["observed", "persistence"], ignore_index=True)


def interval_counts(prediction: Prediction, dataset: Dataset) -> pd.DataFrame:
    """For each variable and central interval, the number of scored cells, and of those that fell inside."""
    truth, censored = observed(prediction, dataset), _ahead(dataset.panel.censored, prediction, dataset, 0)
    scored = prediction.reporting[..., None] & ~np.isnan(truth + _last_values(prediction)[..., None])
    names, tables = [variable.name for variable in prediction.variables], []
    for nominal in NOMINAL_COVERAGES:
        low, high = (miss(prediction.quantile(round(0.5 + side * nominal, 3)), truth, censored) for side in (-0.5, 0.5))
        counts = {"n": scored.sum(axis=(0, 2)), "inside": (scored & (low >= 0) & (high <= 0)).sum(axis=(0, 2))}
        tables.append(pd.DataFrame({"variable": names, "nominal": nominal, **counts}))
    return pd.concat(tables, ignore_index=True)


def warning_cells(
    prediction: Prediction, dataset: Dataset, limits: dict[int, Limit], trained_steps: int
) -> pd.DataFrame:
    """Each scored cell's breach, and its chance by the model, by persistence and by the station's training rate."""
    truth, last = observed(prediction, dataset), _last_values(prediction)
    censored, chances = (
        _ahead(dataset.panel.censored, prediction, dataset, 0),
        breach_chances(prediction, limits),
    )
    tables = []
    for task, limit in limits.items():
        past = dataset.panel.values[:trained_steps, :, task]
        breaches, readings = limit.broken_by(past).sum(axis=0), (~np.isnan(past)).sum(axis=0)
        rates = (breaches + breaches.sum() / max(readings.sum(), 1)) / (readings + 1)
        values, sign = truth[:, task], censored[:, task]
        # A bound settles a breach only if the truth beyond it is on the same side of the limit.
        beyond = np.where(sign < 0, np.minimum(values, 0), np.where(sign > 0, np.inf, values))
        settled = limit.broken_by(values) == limit.broken_by(beyond)
        example, lead = np.nonzero(settled & ~np.isnan(values + last[:, task, None] + chances[:, task]))
        columns = {
            "variable": prediction.variables[task].name,
            "breach": limit.broken_by(values[example, lead]),
            "model": chances[example, task, lead],
            "persistence": limit.broken_by(last[example, task]).astype(float),
            "climatology": rates[prediction.station[example]],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _ahead(array: np.ndarray, prediction: Prediction, dataset: Dataset, beyond: float) -> np.ndarray:
    _, tasks, horizon, _ = prediction.knots.shape
    return ahead(array[..., :tasks], prediction.origin - dataset.first_index, prediction.station, horizon, beyond)


def _last_values(prediction: Prediction) -> Float[np.ndarray, "example task"]:
    return rounded(prediction.recent.last, FLOAT32_DIGITS)
