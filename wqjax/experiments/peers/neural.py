"""A network of neuralforecast, with a quantile loss, the robust scaler and early stopping."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from pydantic import Field, PositiveInt

from wqjax.data.grid import DAY
from wqjax.errors import InputError
from wqjax.experiments.peers.series import Cells, Forecaster, Series
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.settings import Settings

VALIDATION, SHORTEST_WINDOW, WINDOW_DAYS, ROWS_AT_A_TIME = 0.15, 24, 3, 20_000
QUIET = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}


class NeuralSettings(Settings):
    """`network` is a class of `neuralforecast.models`, and `options` are further keywords of it."""

    network: str = "NHITS"
    window: PositiveInt | None = None
    options: dict[str, Any] = Field(default_factory=dict)


def fit(past: Series, settings: NeuralSettings, seed: int) -> Forecaster:
    from neuralforecast import NeuralForecast, models
    from neuralforecast.losses.pytorch import MQLoss

    if not hasattr(models, settings.network):
        raise InputError(f"baseline.network: neuralforecast has no {settings.network}. Name one such as NHITS.")
    steps = len(past.values)
    usual = max(SHORTEST_WINDOW, 5 * past.horizon, WINDOW_DAYS * DAY // past.step_seconds)
    window = settings.window or min(usual, steps // 2)
    options = {"loss": MQLoss(quantiles=list(USUAL_QUANTILES)), "scaler_type": "robust", "random_seed": seed}
    options |= {"early_stop_patience_steps": 2, **QUIET, **settings.options}
    forecaster = NeuralForecast([getattr(models, settings.network)(past.horizon, window, **options)], freq=1)
    training = Cells(np.array([steps - 1]), *np.nonzero(~np.isnan(past.held[-1])))
    forecaster.fit(_windows(past, training, steps), val_size=max(past.horizon, int(VALIDATION * steps)))

    def forecast(series: Series, cells: Cells) -> Float[np.ndarray, "row lead 3"]:
        parts = []
        for first in range(0, len(cells.step), ROWS_AT_A_TIME):
            some = Cells(*(each[first : first + ROWS_AT_A_TIME] for each in cells))
            found = forecaster.predict(_windows(series, some, window)).sort_values(["unique_id", "ds"])
            parts.append(found.drop(columns=["unique_id", "ds"]).to_numpy())
        return np.concatenate(parts).reshape(len(cells.step), series.horizon, -1)

    return forecast


def _windows(series: Series, cells: Cells, length: int) -> pd.DataFrame:
    """Each row's last steps as a series of its own. The library takes no gaps, so they are filled and masked."""
    steps = cells.step[:, None] + np.arange(1 - length, 1)
    places = steps.clip(0), cells.station[:, None], cells.task[:, None]
    number, step = np.indices(series.held[places].shape)
    columns = {
        "unique_id": number,
        "ds": step,
        "y": pd.DataFrame(series.held[places]).bfill(axis=1).to_numpy(),
        "available_mask": (~np.isnan(series.values[places]) & (steps >= 0)).astype(np.float32),
    }
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})
