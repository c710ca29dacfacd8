"""Forecasts from the end of the data, with the series that could not be forecast."""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
from jaxtyping import Bool

from wqjax.errors import InputError
from wqjax.features import gappy
from wqjax.features.summaries import LOOK_BACK
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.results import Results
from wqjax.forecasting.warning.limits import breach_chances, likely_classes, names_a_class, risks, unsettled
from wqjax.text import counted, some_of, time_text

log = logging.getLogger("wqjax")

MOST_NAMED = 200


def forecast_table(prediction: Prediction, model: Model, **columns: np.ndarray) -> pd.DataFrame:
    config, limits = model.config, model.limits
    chances = {"p_breach": breach_chances(prediction, limits)} if limits else {}
    return prediction.table(config.quantiles, **chances, **columns)


def look_ahead(model: Model, dataset: Dataset) -> tuple[Prediction, Results]:
    config, sound = model.config, dataset.panel.mask[..., : model.encoder.tasks]
    # A sensor that sends nothing but faults has stopped, and must not be forecast as if all were well.
    last = dataset.last_step
    if not sound[max(0, last + 1 - LOOK_BACK) : last + 1].any():
        raise InputError(f"Every reading of the last {LOOK_BACK} steps is a sensor fault. `wqjax inspect` lists them.")
    prediction = model.predict(replace(dataset, present=sound), np.array([last]))
    forecasts, limits = forecast_table(prediction, model), model.limits
    left_out = _left_out(dataset, sound[: last + 1])
    _tell(dataset, forecasts, left_out)
    if limits:
        for name, series in unsettled(forecasts, dataset.targets, limits).groupby("variable"):
            reason = "its readings are mostly < or > bounds that do not settle the limit"
            log.warning("No p_breach for %s at %s: %s.", name, counted(len(series), "station"), reason)
    return prediction, Results.of(
        forecasts,
        model,
        dataset,
        left_out=left_out,
        risks=risks(forecasts, dataset.targets, limits) if limits else pd.DataFrame(),
        classes=likely_classes(prediction, config.water_body) if names_a_class(config.limits) else pd.DataFrame(),
    )


def tell_suspects(dataset: Dataset) -> None:
    if len(suspects := dataset.suspects):
        worst = suspects.iloc[int(suspects["value"].abs().argmax())]
        example = f"{worst['variable']} = {worst['value']:g} at {worst['station']}, {time_text(worst['time'])}"
        log.info("Set aside %s, such as %s.", counted(len(suspects), "suspect value"), example)


def _left_out(dataset: Dataset, sound: Bool[np.ndarray, "time station task"]) -> pd.DataFrame:
    """Series that have stopped, and stations without a reading of any target."""
    panel = dataset.panel
    seen, measured = np.asarray(sound.any(axis=0)), np.asarray(dataset.present.any(axis=0))
    age = np.where(seen, sound[::-1].argmax(axis=0), LOOK_BACK)
    station, task = np.nonzero((age >= LOOK_BACK) & (measured | ~measured.any(axis=1, keepdims=True)))
    columns = {
        "station": np.array(panel.stations)[station],
        "variable": np.array([variable.name for variable in dataset.targets])[task],
        "last_reading": panel.times[(dataset.last_step - age[station, task]).clip(0)].where(seen[station, task]),
    }
    return pd.DataFrame(columns)


def _tell(dataset: Dataset, forecasts: pd.DataFrame, left_out: pd.DataFrame) -> None:
    panel, timeline = dataset.panel, dataset.timeline
    tell_suspects(dataset)
    stations = set(forecasts["station"])
    span = f"{time_text(forecasts['time'].min())} to {time_text(forecasts['time'].max())}"
    log.info("Forecast %s, %s.", counted(len(stations), "station"), span)
    reason = f"no sound reading in the last {LOOK_BACK} steps"
    if stopped := sorted(set(panel.stations) - stations):
        log.info("Left out %s with %s: %s", counted(len(stopped), "station"), reason, some_of(stopped, MOST_NAMED))
    if len(partly := left_out[left_out["station"].isin(stations)]):
        names = list(partly["variable"] + " at " + partly["station"])
        log.info("Left out %d other series with %s: %s", len(names), reason, some_of(names, 8))
    if absent := [panel.variables[column].name for column in np.flatnonzero(~panel.mask.any(axis=(0, 1)))]:
        log.warning("The data has no usable %s, which the model was trained with.", ", ".join(absent))
    coming = panel.values[dataset.last_step + 1 :][: timeline.horizon]
    for column in range(len(panel.variables) - timeline.known, len(panel.variables)):
        if (given := int((gappy.count(coming[..., column]) > 0).sum())) < timeline.horizon:
            log.warning(
                "%s is given for %d of the %d steps ahead; the rest are forecast without it.",
                panel.variables[column].name,
                given,
                timeline.horizon,
            )
