"""The forecaster that Python users hold: fit, predict, save, load."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from wqjax.baselines import BASELINES
from wqjax.errors import InputError
from wqjax.forecasting.adaptation import adapted
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model, Problem, fit_models
from wqjax.forecasting.outlook import forecast_table, look_ahead
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.static import read_static
from wqjax.forecasting.store import load_model, save_alone
from wqjax.reading import read_observations
from wqjax.text import counted

log = logging.getLogger("wqjax")

ConfigSource = ForecastConfig | Mapping[str, Any] | str | Path | None
StaticSource = pd.DataFrame | str | Path | None
# What may change after fitting.
OUTPUT_SETTINGS = {"quantiles", "limits", "water_body"}


class Forecaster:
    """Forecasts every station and variable of a table, with quantiles.

    Args:
        config: A YAML file, a mapping or a `ForecastConfig`.
        **settings: Keys of that config, which go over it: `horizon=4`, `model="xgboost"`, `training={"members": 2}`.

    Example:
        >>> forecasts = Forecaster(horizon=4).fit(wqjax.simulate()).predict()
    """

    def __init__(self, config: ConfigSource = None, **settings: Any) -> None:
        self.config = ForecastConfig.resolve(config, settings)
        self._fitted: tuple[Model, Prediction] | None = None

    def fit(self, table: Any, *, static: StaticSource = None) -> Self:
        """`table` is a wide, long or tidy DataFrame, or files. `static` has a row for each station."""
        facts = station_facts(self.config, static)
        return self._fit(Problem.of(read_observations(table).table, facts, self.config), None)

    def fine_tune(self, table: Any, *, static: StaticSource = None) -> Self:
        """Train on `table` from the present weights, with the same variables, step and scaling."""
        model = self.model
        facts = model.static if static is None else read_static(static)
        return self._fit(Problem.of(read_observations(table).table, facts, self.config, model.encoder), model)

    def predict(self, table: Any = None, *, static: StaticSource = None, **settings: Any) -> pd.DataFrame:
        """Forecast from the end of `table`, or of the training data. `settings` may set `limits` and `quantiles`."""
        if table is None:
            return forecast_table(self._require_fit()[1], with_outputs(self.model, static, settings))
        return look_ahead(*applied(self.model, table, static, settings))[1].forecasts

    @property
    def model(self) -> Model:
        return self._require_fit()[0]

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `wqjax.load` and `wqjax predict` open."""
        save_alone(*self._require_fit(), Path(path), overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        model, latest = load_model(Path(path))
        forecaster = cls(model.config)
        forecaster._fitted = model, latest
        return forecaster

    def _fit(self, problem: Problem, start: Model | None) -> Self:
        model = fit_model(self.config, problem, None, start)
        self._fitted = model, look_ahead(model, problem.dataset)[0]
        return self

    def _require_fit(self) -> tuple[Model, Prediction]:
        if self._fitted is None:
            raise InputError("This Forecaster has no model yet. Call fit(table) first.")
        return self._fitted


def station_facts(config: ForecastConfig, static: StaticSource) -> pd.DataFrame:
    return read_static(config.inputs.static if static is None else static)


def fit_model(
    config: ForecastConfig,
    problem: Problem,
    folder: Path | None,
    start: Model | None = None,
    with_importance: bool = True,
) -> Model:
    encoder, names = problem.encoder, problem.encoder.names
    covariates = f"; covariates: {', '.join(names[encoder.tasks :])}" if len(names) > encoder.tasks else ""
    targets = counted(encoder.tasks, "variable")
    log.info(
        "Fitting %s for %s: step %s, horizon %d%s.",
        config.model,
        targets,
        encoder.grid.step,
        encoder.horizon,
        covariates,
    )
    if start and config.model in BASELINES:
        raise InputError(f"Only a network can be fine-tuned. Fit {config.model} afresh on all the data.")
    (model,) = fit_models([config], problem, folder, start, with_importance)
    if model is None:
        raise InputError("Every member diverged. Lower training.learning_rate, or use the default scaling.")
    return model


def applied(model: Model, source: Any, static: StaticSource, settings: Mapping[str, Any]) -> tuple[Model, Dataset]:
    """A fitted model in the terms of new data, and that data as it reads it."""
    table = read_observations(source).table
    model = with_outputs(adapted(model, table), static, settings)
    dataset = model.encoder.encode(table, model.static)
    if (steps := dataset.last_step + 1) < model.config.inputs.window:
        log.warning(
            "The data covers only %s, and a model keeps no history. Add the earlier files for better forecasts.",
            counted(steps, "step"),
        )
    return model, dataset


def with_outputs(model: Model, static: StaticSource, settings: Mapping[str, Any]) -> Model:
    """The model with other limits or quantiles, and with the facts of new stations."""
    if fixed := set(settings) - OUTPUT_SETTINGS:
        raise InputError(f"{min(fixed)} is fixed when a model is fitted. Only {sorted(OUTPUT_SETTINGS)} can change.")
    facts = model.static if static is None else read_static(static).combine_first(model.static)
    return replace(model, config=ForecastConfig.resolve(model.config, settings), static=facts)
