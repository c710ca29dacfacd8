"""A fitted model of any kind, with all that it needs to forecast from new data, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.baselines import LEARNED, NAIVE, Fit, Predictor
from wqjax.baselines.naive import Naive
from wqjax.baselines.regressors import check_settings
from wqjax.baselines.tabular import Tabular, fit_tabular
from wqjax.data import Panel, Variable
from wqjax.features.seasons import Cycle
from wqjax.features.summaries import LOOK_BACK
from wqjax.features.training_set import TrainingSet, examples_within
from wqjax.features.windows import Examples
from wqjax.forecasting.calibration.conformal import Calibration
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Dataset, Encoder, panel_for
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.scoring.evaluation import observations, scored_cells
from wqjax.forecasting.scoring.metrics import score
from wqjax.forecasting.training.design import require_room
from wqjax.forecasting.training.ensemble import Ensemble
from wqjax.forecasting.training.explanation import gate_weights, permutation_importance
from wqjax.forecasting.training.fitting import fit_ensembles
from wqjax.forecasting.warning.analogues import Past
from wqjax.forecasting.warning.doubts import doubts_at
from wqjax.forecasting.warning.readings import Readings

PREDICTION_BYTES = 200 * 2**20


@dataclass(frozen=True, eq=False)
class Problem:
    """Training rows that have been checked and encoded: all that can be refused has been, and nothing is fitted."""

    config: ForecastConfig
    encoder: Encoder
    static: pd.DataFrame
    dataset: Dataset
    training: TrainingSet

    @classmethod
    def of(
        cls, table: pd.DataFrame, static: pd.DataFrame, config: ForecastConfig, encoder: Encoder | None = None
    ) -> "Problem":
        """With an `encoder`, as in fine-tuning, nothing about the data's shape is learned again."""
        return cls.on(encoder.panel(table) if encoder else panel_for(table, config, table), static, config, encoder)

    @classmethod
    def on(
        cls, panel: Panel, static: pd.DataFrame, config: ForecastConfig, encoder: Encoder | None = None
    ) -> "Problem":
        encoder = encoder or Encoder.fit(panel, static, config)
        dataset, ordinary = encoder.encode(panel, static), panel.without_extremes()
        timeline = (dataset if ordinary is panel else encoder.encode(ordinary, static)).timeline
        problem = cls(config, encoder, static, dataset, TrainingSet.of(timeline, config.training.validation))
        problem.check(config)
        return problem

    def check(self, config: ForecastConfig, trials: int = 1) -> None:
        if config.model in LEARNED:
            check_settings(config.model, config.baseline)
        elif config.model not in NAIVE:
            require_room(config, self.dataset.targets, self.training, trials)


@dataclass(frozen=True, eq=False)
class Model:
    """A predictor with its settings, encoder and calibration.

    Attributes:
        validation: Scores by variable on the validation rows, from before the model had trained on them.
        history: The losses of each member and round.
        gates, importance: See `explanation`.
        dependence: How each variable's leads erred together on validation; see `warning.paths`.
    """

    config: ForecastConfig
    encoder: Encoder
    static: pd.DataFrame
    predictor: Predictor
    calibration: Calibration
    validation: pd.DataFrame
    history: pd.DataFrame
    gates: pd.DataFrame
    importance: pd.DataFrame = field(default_factory=pd.DataFrame)
    windows_trained: int = 0
    dependence: np.ndarray | None = None

    def predict(self, dataset: Dataset, origins: Int[np.ndarray, " origin"]) -> Prediction:
        """Forecast every reporting series from each of `origins`, which are steps of the dataset."""
        recent = (origins[:, None] - np.arange(LOOK_BACK)).clip(0)
        reporting = np.stack([dataset.present[steps].any(axis=0) for steps in recent])
        origin, station = np.nonzero(reporting.any(axis=2))
        time, timeline = origins[origin], dataset.timeline
        knots = np.empty((len(time), timeline.tasks, timeline.horizon, self.calibration.stretch.shape[-1]), np.float32)
        by_station, most = np.argsort(station, kind="stable"), examples_within(timeline, PREDICTION_BYTES)
        for first in range(0, len(time), most):
            rows = by_station[first : first + most]
            examples = timeline.examples(time[rows], station[rows])
            knots[rows] = self.in_own_units(self.predictor.predict(examples), examples, np.arange(len(rows)))
        prediction = _prediction(dataset, time, station, reporting[origin, station], knots)
        past = Past.of(dataset.panel, time, station, timeline.tasks)
        return replace(prediction, past=past, dependence=self.dependence)

    def in_own_units(self, knots: np.ndarray, examples: Examples, rows: np.ndarray) -> np.ndarray:
        anchor, scale = (each[rows, : examples.tasks, None, None] for each in (examples.anchor, examples.scale))
        return self.encoder.scaling.restore(anchor + scale * self.calibration.apply(knots))


def targets_of(models: Sequence[Model | Problem]) -> list[Variable]:
    """What any of the models of a forecaster's time steps forecasts."""
    return list({each.name: each for model in models for each in model.encoder.targets}.values())


def fit_models(
    configs: Sequence[ForecastConfig],
    problem: Problem,
    folder: Path | None = None,
    start: Model | None = None,
    with_importance: bool = False,
) -> list[Model | None]:
    """A model for each config, or None where training diverged. Configs differ only in seed and rates."""
    first, training = configs[0], problem.training
    fits: Sequence[Fit | None]
    if first.model in NAIVE:
        naive, rows = Naive(first.model, training.timeline.cycle), training.validation_rows
        fits = [Fit(naive, naive, naive.predict(training.examples)[rows] if len(rows) else None)] * len(configs)
    elif first.model in LEARNED:
        fits = [fit_tabular(c.model, training, c.window, c.baseline, c.seed, c.training.refit) for c in configs]
    else:
        earlier = start.predictor if start and isinstance(start.predictor, Ensemble) else None
        fits = fit_ensembles(configs, problem.dataset.targets, training, folder, earlier)
    return [
        _calibrated(_model(config, problem, fit, with_importance), problem, fit.held_out) if fit else None
        for config, fit in zip(configs, fits, strict=True)
    ]


def load_predictor(stored: dict[str, Any], config: ForecastConfig, encoder: Encoder) -> Predictor:
    if config.model in NAIVE:
        return Naive(config.model, Cycle.of(encoder.grid.seconds))
    if config.model in LEARNED:
        return Tabular.from_dict(stored, config.window)
    return Ensemble.from_dict(stored, config)


def _model(config: ForecastConfig, problem: Problem, fit: Fit, with_importance: bool) -> Model:
    encoder, training = problem.encoder, problem.training
    explained = with_importance and config.model not in NAIVE
    window = config.inputs.window
    return Model(
        config,
        encoder,
        problem.static,
        fit.predictor,
        Calibration.neutral(encoder.tasks, encoder.horizon),
        validation=pd.DataFrame(),
        history=fit.history,
        gates=gate_weights(fit.predictor, training, encoder.names),
        importance=permutation_importance(fit.validated, training, encoder.names, window)
        if explained
        else pd.DataFrame(),
        windows_trained=fit.windows_trained,
    )


def _calibrated(model: Model, problem: Problem, held_out: np.ndarray | None) -> Model:
    """With the calibration and the scores that its forecasts for the validation rows give."""
    if held_out is None:
        return model
    config, encoder, training = model.config, problem.encoder, problem.training
    examples, rows = training.examples, training.validation_rows
    anchor, scale = examples.anchor[rows, : encoder.tasks], examples.scale[rows, : encoder.tasks]
    calibration = Calibration.fit(
        held_out,
        examples.changes(rows),
        examples.censoring(rows),
        encoder.scaling.slope(anchor) * scale,
        encoder.scaling.knee[: encoder.tasks] > 0,
        shrink=config.shrink and config.local and config.model not in NAIVE,
        learned_widths=config.learns_quantiles,
    )
    model = replace(model, calibration=calibration)
    knots = model.in_own_units(held_out, examples, rows)
    forecasts = _prediction(
        problem.dataset, training.time[rows], training.station[rows], examples.weight[rows] > 0, knots
    )
    observed = observations(forecasts, panel := problem.dataset.panel.without_extremes())
    validation = score(scored_cells(forecasts, observed, panel), ["variable"], encoder.horizon)
    return replace(model, validation=validation, dependence=forecasts.dependence_in(observed))


def _prediction(
    dataset: Dataset, time: np.ndarray, station: np.ndarray, reporting: np.ndarray, knots: np.ndarray
) -> Prediction:
    panel, targets = dataset.panel, dataset.targets
    recent = Readings.at(panel, time[:, None] - np.arange(LOOK_BACK), station, len(targets))
    doubts, origin = doubts_at(panel, time, station, len(targets)), dataset.first_index + time
    return Prediction(panel.grid, panel.stations, targets, origin, station, reporting, knots, recent, doubts)
