"""Forecasts from the end of the data, with a verdict on every station and limit."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from wqjax.data import Variable, quality
from wqjax.data.grid import DAY
from wqjax.errors import InputError
from wqjax.features import gappy
from wqjax.features.summaries import LOOK_BACK
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.results import Results
from wqjax.forecasting.warning.chances import chance_columns
from wqjax.forecasting.warning.classes import likely_classes
from wqjax.forecasting.warning.doubts import MISDATED, doubts_at
from wqjax.forecasting.warning.last_readings import last_readings
from wqjax.forecasting.warning.limits import Limit, absent_stations, limit_table, limits_for, names_a_class
from wqjax.forecasting.warning.verdict import risk_table
from wqjax.text import counted, some_of, time_text

log = logging.getLogger("wqjax")

MOST_NAMED = 200


class Part(NamedTuple):
    """The model of one time step, and its series."""

    model: Model
    dataset: Dataset


@dataclass(frozen=True, eq=False)
class Outlook:
    """What the models of all time steps expect.

    Attributes:
        targets: What the models forecast, even where the data lacks it.
        stations: All that need a verdict.
        present: The time of the newest reading of any target.
        misdated: Stations whose last rows were set aside for their date.
        now: The time up to which silence is counted, if that is after `present`.
    """

    config: ForecastConfig
    parts: Sequence[Part]
    targets: Sequence[Variable]
    stations: Sequence[str]
    present: pd.Timestamp
    misdated: Sequence[str]
    now: pd.Timestamp | None = None

    @property
    def models(self) -> list[Model]:
        return [part.model for part in self.parts]

    @cached_property
    def limits(self) -> list[Limit]:
        return limits_for(self.config, self.targets)

    @cached_property
    def predictions(self) -> list[Prediction]:
        predictions = [self._predict(*part) for part in self.parts]
        # With a limit there is still something to say: that every station is unknown.
        if not self.limits and not any(each.reporting.any() for each in predictions):
            raise InputError(f"Every reading of the last {LOOK_BACK} steps is a fault. `wqjax inspect` lists them.")
        return predictions

    def results(self) -> Results:
        config, by_step = self.config, []
        for (model, dataset), prediction in zip(self.parts, self.predictions, strict=True):
            forecasts = forecast_table(prediction, config.quantiles, self.limits)
            by_step.append(Results.of(forecasts, model, dataset, left_out=_left_out(dataset, prediction)))
        results = Results.joined(by_step, [each.grid.step for each in self.predictions])
        self._tell(results)
        if names_a_class(config.limits):
            results = replace(results, classes=likely_classes(self.predictions, config, self.targets))
        stations = [*self.stations, *absent_stations(self.limits, self.stations)]
        limits = limit_table(self.limits, stations)
        if self.limits and (free := sorted(set(stations) - set(limits["station"]))):
            log.info("No limit applies at %s: %s", counted(len(free), "station"), some_of(free, 8))
        now = max(self.present, self.now or self.present)
        last = pd.concat(last_readings(dataset.panel, len(dataset.targets), now) for _, dataset in self.parts)
        risks = risk_table(self.predictions, self.limits, stations, last)
        return replace(results, risks=risks, station_limits=limits)

    def _predict(self, model: Model, dataset: Dataset) -> Prediction:
        panel, tasks, last = dataset.panel, len(dataset.targets), dataset.last_step
        _tell_of_covariates(dataset)
        lag = max(0, (self.present - panel.times[last]).total_seconds())
        # A sensor that sends nothing but faults has stopped, as has a whole part that ended long before the others.
        believed = panel.mask & ~quality.unconfirmed_extremes(panel.flags)
        running = believed[..., :tasks] & (lag < LOOK_BACK * max(panel.grid.seconds, DAY))
        prediction = model.predict(replace(dataset, present=running), np.array([last]))
        lag += max(0, ((self.now or self.present) - self.present).total_seconds())
        doubts = doubts_at(panel, np.full(len(prediction.station), last), prediction.station, tasks, lag)
        doubts[np.isin(np.array(panel.stations)[prediction.station], self.misdated)] |= MISDATED
        return replace(prediction, doubts=doubts)

    def _tell(self, results: Results) -> None:
        forecasts, left_out = results.forecasts, results.left_out
        tell_suspects(results.suspects)
        stations = set(forecasts["station"])
        if stations:
            span = f"{time_text(forecasts['time'].min())} to {time_text(forecasts['time'].max())}"
            log.info("Forecast %s, %s.", counted(len(stations), "station"), span)
        reason = f"no usable reading in the last {LOOK_BACK} steps"
        if stopped := sorted(set(self.stations) - stations):
            log.info("Left out %s with %s: %s", counted(len(stopped), "station"), reason, some_of(stopped, MOST_NAMED))
        if len(partly := left_out[left_out["station"].isin(stations)]):
            names = list(partly["variable"] + " at " + partly["station"])
            log.info("Left out %d other series with %s: %s", len(names), reason, some_of(names, 8))
        trained = [*self.targets, *(each for part in self.parts for each in part.model.encoder.variables)]
        if absent := sorted({each.name for each in trained} - set(results.data_coverage["variable"])):
            log.warning("The data has no usable %s, which the model was trained with.", ", ".join(absent))


def forecast_table(
    prediction: Prediction, quantiles: Sequence[float], limits: Sequence[Limit], **columns: np.ndarray
) -> pd.DataFrame:
    chances = chance_columns(prediction, limits)
    return prediction.table(quantiles, **chances, **columns, **prediction.censoring()).astype({"censored": "str"})


def tell_suspects(suspects: pd.DataFrame) -> None:
    if len(suspects):
        worst = suspects.iloc[int(suspects["value"].abs().argmax())]
        example = f"{worst['variable']} = {worst['value']:g} at {worst['station']}, {time_text(worst['time'])}"
        dropped = (suspects["treatment"] == "dropped").sum()
        log.info("Found %s, such as %s, and dropped %d.", counted(len(suspects), "suspect value"), example, dropped)


def _left_out(dataset: Dataset, prediction: Prediction) -> pd.DataFrame:
    """Series that have stopped, and stations without a reading of any target."""
    panel, measured = dataset.panel, np.asarray(dataset.present.any(axis=0))
    stopped = measured | ~measured.any(axis=1, keepdims=True)
    stopped[prediction.station] &= ~prediction.reporting
    station, task = np.nonzero(stopped)
    usable = ~np.isnan(panel.values[::-1, station, task])
    columns = {
        "station": pd.array(np.array(panel.stations)[station], dtype="str"),
        "variable": pd.array(np.array([variable.name for variable in dataset.targets])[task], dtype="str"),
        "last_reading": panel.times[::-1][usable.argmax(axis=0)].where(usable.any(axis=0)),
    }
    return pd.DataFrame(columns)


def _tell_of_covariates(dataset: Dataset) -> None:
    panel, timeline = dataset.panel, dataset.timeline
    coming = panel.values[dataset.last_step + 1 :][: timeline.horizon]
    for column in range(len(panel.variables) - timeline.known, len(panel.variables)):
        if (given := int((gappy.count(coming[..., column]) > 0).sum())) < timeline.horizon:
            log.warning(
                "%s is given for %d of the %d steps ahead; the rest are forecast without it.",
                panel.variables[column].name,
                given,
                timeline.horizon,
            )
