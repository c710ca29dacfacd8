"""The forecaster that Python users hold: fit, predict, save, load."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd

from wqjax.baselines import BASELINES
from wqjax.data import Observations, describe_variables
from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.forecasting.adaptation import adapted, in_phase, with_unit_doubts, with_unstated_units
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import roles
from wqjax.forecasting.model import Model, Problem, fit_models, targets_of
from wqjax.forecasting.outlook import Outlook, Part, forecast_table
from wqjax.forecasting.results import without_unused_bounds
from wqjax.forecasting.static import read_static
from wqjax.forecasting.steps import set_aside_misdated, split_for, split_to_fit, with_towers_of
from wqjax.forecasting.store import Fitted, load_models, save_alone
from wqjax.forecasting.warning.index import with_trained_index
from wqjax.forecasting.warning.limits import limits_for, with_limited_index
from wqjax.reading import read_observations
from wqjax.text import counted

log = logging.getLogger("wqjax")

ConfigSource = ForecastConfig | Mapping[str, Any] | str | Path | None
StaticSource = pd.DataFrame | str | Path | None
# What may change after fitting.
OUTPUT_SETTINGS = {"quantiles", "limits", "limits_on", "water_body"}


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
        self._fitted: Fitted = []
        self.reading: dict[str, Any] = {}  # what the user said about the training files, which holds for new ones

    def fit(self, table: Any, *, static: StaticSource = None) -> Self:
        """`table` is a wide, long or tidy DataFrame, or files. `static` has a row for each station."""
        return self._fit(table, station_facts(self.config, static), ())

    def fine_tune(self, table: Any, *, static: StaticSource = None) -> Self:
        """Train on `table` from the present weights, with the same variables, steps and scaling."""
        return self._fit(table, self.model.static if static is None else read_static(static), self.models)

    def predict(self, table: Any = None, *, static: StaticSource = None, **settings: Any) -> pd.DataFrame:
        """Forecast from the end of `table`, or of the training data. `settings` may set `limits` and `quantiles`."""
        if table is not None:
            return self.outlook(table, static, settings).results().forecasts
        config = _with_outputs(self.model, static, settings).config
        limits = limits_for(config, targets_of(self.models))
        tables = [forecast_table(latest, config.quantiles, limits) for _, latest in self._fitted]
        return without_unused_bounds(pd.concat(tables, ignore_index=True))

    def outlook(self, source: Any, static: StaticSource, settings: Mapping[str, Any]) -> Outlook:
        """The models in the terms of new data, with that data as they read it."""
        observations = read_observations(source, beneath=self.reading)
        observations = replace(observations, table=with_unstated_units(observations.table, self.models))
        table = with_trained_index(observations, targets_of(self.models))
        models = [_with_outputs(each, static, settings) for each in adapted(self.models, describe_variables(table))]
        targets, stations = targets_of(models), set(table["station"].unique())
        trained = {latest.stations[each] for _, latest in self._fitted for each in latest.station}
        # If this is the network that was trained on, a station that has dropped out of it needs a verdict too.
        same_network = 2 * len(trained & stations) > len(trained)
        familiar = 2 * len(trained & stations) > min(len(trained), len(stations))
        if familiar and not same_network:
            absent = counted(len(trained - stations), "station")
            log.warning("The data lacks %s of the model's %d, and nothing is said of them.", absent, len(trained))
        table, present, misdated = set_aside_misdated(table, targets)
        parts = []
        for model, rows in zip(models, split_for(table, [each.encoder for each in models]), strict=True):
            if rows.empty:
                continue
            phased = in_phase(model, rows)
            dataset = phased.encoder.encode(phased.encoder.panel(rows), model.static)
            if (steps := dataset.last_step + 1) < model.config.inputs.window:
                log.warning(
                    "The data covers only %s, and a model keeps no history. Add the earlier files.",
                    counted(steps, "step"),
                )
            parts.append(Part(phased, with_unit_doubts(dataset) if familiar else dataset))
        stations |= trained if same_network else set()
        return Outlook(models[0].config, parts, targets, sorted(stations), present, misdated)

    @property
    def models(self) -> list[Model]:
        """One for each time step, starting with the step that most series have."""
        if not self._fitted:
            raise InputError("This Forecaster has no model yet. Call fit(table) first.")
        return [model for model, _ in self._fitted]

    @property
    def model(self) -> Model:
        return self.models[0]

    @property
    def end_of_training(self) -> Provenance:
        """What the model itself keeps of its training data: the last step, and the stations that reported then."""
        stations = {latest.stations[each] for _, latest in self._fitted for each in latest.station}
        return Provenance(len(stations), max(latest.grid.times_at(latest.origin).max() for _, latest in self._fitted))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `wqjax.load` and `wqjax predict` open."""
        save_alone(self.models, [latest for _, latest in self._fitted], self.reading, Path(path), overwrite)

    @classmethod
    def load(cls, path: str | Path, *, model: Any = None) -> Self:
        fitted, reading = load_models(Path(path), model)
        forecaster = cls(fitted[0][0].config)
        forecaster._fitted, forecaster.reading = fitted, reading
        return forecaster

    def _fit(self, source: Any, static: pd.DataFrame, start: Sequence[Model]) -> Self:
        observations = read_observations(source, beneath=self.reading if start else None)
        self.reading = observations.reading_log.lasting
        outlook = prepare_fit(observations, static, self.config, start)(None)
        self._fitted = list(zip(outlook.models, outlook.predictions, strict=True))
        return self


def station_facts(config: ForecastConfig, static: StaticSource) -> pd.DataFrame:
    return read_static(config.inputs.static if static is None else static, config.inputs.upstream)


@dataclass(frozen=True, eq=False)
class FitPlan:
    """Each time step's problem, with the model to start from. The other fields are those of an `Outlook`."""

    config: ForecastConfig
    problems: list[tuple[Problem, Model | None]]
    stations: list[str]
    present: pd.Timestamp
    misdated: list[str]

    @property
    def steps(self) -> list[str]:
        return [problem.encoder.grid.step for problem, _ in self.problems]

    def __call__(self, checkpoints: Path | None) -> Outlook:
        parts = [
            Part(replace(fit_model(problem, folder, earlier), config=self.config), problem.dataset)
            for (problem, earlier), folder in zip(self.problems, checkpoints_of(checkpoints, self.steps), strict=True)
        ]
        targets = targets_of([part.model for part in parts])
        return Outlook(self.config, parts, targets, self.stations, self.present, self.misdated)


def prepare_fit(
    observations: Observations, static: pd.DataFrame, config: ForecastConfig, start: Sequence[Model]
) -> FitPlan:
    """Refuses what cannot be fitted."""
    table, config = with_limited_index(observations, config, targets_of(start))
    targets = targets_of(start) or roles(describe_variables(table), config)[0]
    limits_for(config, targets)
    stations = sorted(table["station"].unique())
    table, present, misdated = set_aside_misdated(table, targets)
    plans: list[tuple[Problem, Model | None]] = []
    if not start:
        plans += [(Problem.of(rows, static, settings), None) for rows, settings in split_to_fit(table, config, table)]
    for model, rows in zip(start, split_for(table, [each.encoder for each in start]) if start else (), strict=True):
        if rows.empty:
            log.warning("The data has no series at the step %s, so that model is left out.", model.encoder.grid.step)
        else:
            settings = with_towers_of(config, targets, model.encoder.targets)
            plans.append((Problem.of(rows, static, settings, model.encoder), model))
    return FitPlan(config, plans, stations, present, misdated)


def checkpoints_of(folder: Path | None, steps: Sequence[str]) -> list[Path | None]:
    return [folder, *(folder and folder / f"every-{step}" for step in steps[1:])]


def fit_model(problem: Problem, folder: Path | None, start: Model | None = None, with_importance: bool = True) -> Model:
    config = problem.config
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
    (model,) = fit_models([config], [problem], folder, start, with_importance)
    if model is None:
        raise InputError("Every member diverged. Lower training.learning_rate, or use the default scaling.")
    return model


def _with_outputs(model: Model, static: StaticSource, settings: Mapping[str, Any]) -> Model:
    """The model with other limits or quantiles, and with the facts of new stations."""
    if fixed := set(settings) - OUTPUT_SETTINGS:
        raise InputError(f"{min(fixed)} is fixed when a model is fitted. Only {sorted(OUTPUT_SETTINGS)} can change.")
    facts = model.static if static is None else read_static(static).combine_first(model.static)
    return replace(model, config=ForecastConfig.resolve(model.config, settings), static=facts)
