"""A scikit-learn or XGBoost model for each variable, on the networks' inputs, with a row for each lead."""

import functools
import logging
import math
import warnings
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from wqjax.baselines import Fit
from wqjax.baselines.regressors import REGRESSORS, Parameters
from wqjax.engine.inference import blockwise
from wqjax.errors import InputError
from wqjax.features.training_set import TrainingSet
from wqjax.features.windows import Examples, Window
from wqjax.models.heads import knots_around
from wqjax.models.losses import miss
from wqjax.progress import progress
from wqjax.storage.regressors import portable, regressor_from_dict, regressor_to_dict

log = logging.getLogger("wqjax")

MOST_CELLS, TABLE_CELLS = 60_000_000, 150_000_000
# Squared losses would chase spikes, so targets are capped at this many local scales.
LARGEST_CHANGE = 6.0
BOOSTING_PATIENCE = 25


class Table:
    """The networks' inputs for some examples, as rows for one task and lead."""

    def __init__(self, examples: Examples, window: Window, rows: Int[np.ndarray, " example"]) -> None:
        features, guides = blockwise(lambda some: _flat(window, window.cut_out(examples, some)), rows)
        self.features, self.guides = features.swapaxes(0, 1), np.arcsinh(guides, out=guides).T

    @staticmethod
    def most_examples(examples: Examples, window: Window) -> int:
        columns = window.steps * window.channels(examples) + examples.summaries + examples.guides * examples.horizon
        return max(1, TABLE_CELLS // (examples.tasks * columns))

    def columns(self, wide: bool) -> int:
        return self.features.shape[2] * (len(self.features) if wide else 1) + len(self.guides) + 1

    def rows(self, task: int, example: np.ndarray, lead: np.ndarray, wide: bool) -> Float[np.ndarray, "row column"]:
        """`wide` adds the other tasks' inputs."""
        features = list(self.features[:, example]) if wide else [self.features[task, example]]
        return np.hstack([*features, self.guides[:, lead, task, example].T, lead[:, None]], dtype=np.float32)


@functools.partial(jax.jit, static_argnums=0)
def _flat(window: Window, examples: Examples) -> Any:
    inputs = window.inputs(examples, jax.numpy.arange(len(examples.time)))
    return inputs.flat().swapaxes(0, 1), inputs.guides.T


@dataclass(frozen=True)
class Tabular:
    window: Window
    estimators: list[Any]

    def predict(
        self, examples: Examples, rows: Int[np.ndarray, " row"] | None = None
    ) -> Float[np.ndarray, "example task lead knot"]:
        rows = np.arange(len(examples.time)) if rows is None else rows
        parts = np.array_split(rows, math.ceil(len(rows) / Table.most_examples(examples, self.window)))
        return np.concatenate([self._predict(Table(examples, self.window, part)) for part in parts])

    def _predict(self, table: Table) -> Float[np.ndarray, "row task lead knot"]:
        rows = np.arange(table.features.shape[1])
        points = np.empty((len(rows), len(self.estimators), table.guides.shape[1]), np.float32)
        for task, lead in np.ndindex(points.shape[1:]):
            estimator = self.estimators[task]
            wide = estimator.n_features_in_ != table.columns(wide=False)
            points[:, task, lead] = estimator.predict(table.rows(task, rows, np.full(len(rows), lead), wide))
        return np.moveaxis(knots_around(points), 0, -1)

    def to_dict(self) -> dict[str, Any]:
        return {"regressors": [regressor_to_dict(each) for each in self.estimators]}

    @classmethod
    def from_dict(cls, stored: dict[str, Any], window: Window) -> "Tabular":
        return cls(window, [regressor_from_dict(each) for each in stored["regressors"]])


def fit_tabular(name: str, training: TrainingSet, window: Window, given: Parameters, seed: int, refit: bool) -> Fit:
    """Settings that are not `given` are chosen on validation, and so is whether other variables' inputs help."""
    examples = training.examples
    sample = np.sort(np.random.default_rng(0).permutation(len(examples.time))[: Table.most_examples(examples, window)])
    if len(sample) < len(training.origins):
        log.info("%s draws its rows from %d of the %d origins.", name, len(sample), len(training.origins))
    table = Table(examples, window, sample)
    chosen, final = [], []
    with progress(f"Fitting {name}", training.timeline.tasks, "variable") as advance:
        for task in range(training.timeline.tasks):
            search = _Search(name, training, sample, table, task, seed)
            estimator, settings, wide = search.best(given)
            chosen.append(estimator)
            final.append(search.fit(settings, wide, everything=True) if refit and search.validates else estimator)
            advance(1)
    rows = training.validation_rows
    validated, fitted = Tabular(window, chosen), Tabular(window, [portable(each) for each in final])
    return Fit(fitted, validated, validated.predict(examples, rows) if len(rows) else None)


class _Search:
    """One task's rows among a `sample` of the examples, and fits to them.

    Where targets are `spiky` changes from the last value, models aim for the median. Otherwise they are as published.
    """

    def __init__(
        self, name: str, training: TrainingSet, sample: np.ndarray, table: Table, task: int, seed: int
    ) -> None:
        self.name, self.table, self.task, self.seed = name, table, task, seed
        self.regressor, self.spiky = REGRESSORS[name], training.timeline.local
        changes = training.examples.changes(sample)[:, task]
        self.example, self.lead = np.nonzero(~np.isnan(changes))
        self.changes = changes[self.example, self.lead]
        self.censored = training.examples.censoring(sample)[self.example, task, self.lead]
        self.weights = training.examples.weight[sample[self.example], task]
        first_target = training.time[sample[self.example]] + 1
        self.train = np.flatnonzero(first_target + self.lead < training.split)
        self.validation = np.flatnonzero(first_target >= training.split)
        self.validates = min(len(self.train), len(self.validation)) > 1
        if len(self.train) > self.regressor.most_rows and task == 0:
            log.info(
                "%s trains on a random sample of %d of the %d rows.", name, self.regressor.most_rows, len(self.train)
            )

    def best(self, given: Parameters) -> tuple[Any, Parameters, bool]:
        """The fitted model, the settings that refit it, and whether it reads the other tasks' inputs."""
        if not self.validates:
            return self.fit(given, wide=False, everything=True), given, False
        merged = [candidate | given for candidate in self.regressor.candidates]
        candidates = [each for number, each in enumerate(merged) if each not in merged[:number]]
        trials = [(self.fit(settings, wide=False), settings, False) for settings in candidates]
        best = min(trials, key=self._error)
        if self.spiky and len(self.table.features) > 1:
            best = min(best, (self.fit(best[1], wide=True), best[1], True), key=self._error)
        estimator, settings, wide = best
        rounds = {"n_estimators": estimator.best_iteration + 1} if hasattr(estimator, "best_iteration") else {}
        return estimator, settings | rounds, wide

    def fit(self, settings: Parameters, wide: bool, everything: bool = False) -> Any:
        from scipy.linalg import LinAlgWarning
        from sklearn.dummy import DummyRegressor
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        if len(self.changes) < 2:
            return DummyRegressor().fit(np.zeros((1, self.table.columns(wide))), [0.0])
        inputs, targets, weights = self._sample(np.arange(len(self.changes)) if everything else self.train, wide)
        estimator, arguments = self.regressor.build(self.seed, self.spiky), {"sample_weight": weights}
        estimator.set_params(**settings)
        if self.name == "xgboost" and not everything and "n_estimators" not in settings:
            *held_out, held_out_weights = self._sample(self.validation, wide)
            estimator.set_params(early_stopping_rounds=BOOSTING_PATIENCE)
            arguments |= {
                "eval_set": [held_out],
                "sample_weight_eval_set": [held_out_weights],
                "verbose": False,
            }
        if self.regressor.standardised and self.spiky:
            estimator = make_pipeline(StandardScaler(), estimator)
            arguments = {f"{estimator.steps[-1][0]}__sample_weight": weights}
        try:
            # Validation judges a candidate that is ill-conditioned or stops early.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                warnings.simplefilter("ignore", LinAlgWarning)
                return estimator.fit(inputs, targets, **arguments)
        except ValueError as error:
            raise InputError(f"{self.name} cannot be fitted with {settings}: {str(error).splitlines()[0]}") from error

    def _sample(self, rows: np.ndarray, wide: bool) -> tuple[Any, ...]:
        most = min(self.regressor.most_rows, MOST_CELLS // self.table.columns(wide))
        rows = np.sort(np.random.default_rng(self.seed).permutation(rows)[:most])
        changes = self.changes[rows]
        targets = changes.clip(-LARGEST_CHANGE, LARGEST_CHANGE) if self.spiky and self.name != "xgboost" else changes
        inputs = self.table.rows(self.task, self.example[rows], self.lead[rows], wide)
        return inputs, targets, self.weights[rows] / self.weights[rows].mean()

    def _error(self, trial: tuple[Any, Parameters, bool]) -> float:
        estimator, _, wide = trial
        rows = self.validation[:: len(self.validation) // 10_000 + 1]
        predictions = estimator.predict(self.table.rows(self.task, self.example[rows], self.lead[rows], wide))
        misses = np.abs(miss(predictions, self.changes[rows], self.censored[rows]))
        return float(np.average(misses if self.spiky else misses**2, weights=self.weights[rows]))
