"""Chronos-2, zero-shot, with a station's variables together."""

import numpy as np
from jaxtyping import Float
from pydantic import PositiveInt

from wqjax.errors import InputError
from wqjax.experiments.peers.series import Cells, Forecaster, Series
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.hardware import on_cpu
from wqjax.progress import progress
from wqjax.settings import Settings

STATIONS_AT_A_TIME = 256


class ChronosSettings(Settings):
    """`weights` is a name on the Hugging Face hub, or a folder. `context` is in steps."""

    weights: str = "amazon/chronos-2"
    context: PositiveInt = 1_024
    batch: PositiveInt = 64


def fit(past: Series, settings: ChronosSettings, seed: int) -> Forecaster:
    from chronos import Chronos2Pipeline

    try:
        pipeline = Chronos2Pipeline.from_pretrained(settings.weights, device_map="cpu" if on_cpu() else "auto")
    except OSError as error:
        cure = "Check the connection to the Hugging Face hub, or give a folder as baseline.weights."
        raise InputError(f"Could not load {settings.weights} ({str(error).splitlines()[0]}). {cure}") from error

    def forecast(series: Series, cells: Cells) -> Float[np.ndarray, "row lead 3"]:
        def context(rows: np.ndarray) -> Float[np.ndarray, "task time"]:
            step, station = cells.step[rows[0]], cells.station[rows[0]]
            values = series.values[max(0, step + 1 - settings.context) : step + 1, station, cells.task[rows]].T
            return values[:, np.isfinite(values).any(axis=0).argmax() :]  # earlier steps would only cost time

        firsts = np.flatnonzero(np.diff(cells.step) | np.diff(cells.station)) + 1
        stations = np.split(np.arange(len(cells.step)), firsts)
        quantiles: list[np.ndarray] = []
        with progress("Chronos-2", len(stations), "forecast") as advance:
            for first in range(0, len(stations), STATIONS_AT_A_TIME):
                contexts = list(map(context, stations[first : first + STATIONS_AT_A_TIME]))
                levels = list(USUAL_QUANTILES)
                found, _ = pipeline.predict_quantiles(contexts, series.horizon, levels, batch_size=settings.batch)
                quantiles += map(np.asarray, found)
                advance(len(contexts))
        return np.concatenate(quantiles)

    return forecast
