"""The whole job of `wqjax estimate`: test the models on held-out samples, then fit one on them all."""

import logging
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from sklearn.exceptions import ConvergenceWarning

from wqjax.data import Variable, read_observations
from wqjax.errors import InputError
from wqjax.indices import doe
from wqjax.indices.estimation import importance, metrics
from wqjax.indices.estimation.estimator import IndexEstimator
from wqjax.indices.estimation.model import IndexModel
from wqjax.indices.estimation.predictors import choose_predictors, read_predictors
from wqjax.indices.estimation.published import fit_classifier, make_regressor
from wqjax.indices.estimation.settings import ClassifierName, EstimateSettings
from wqjax.indices.estimation.splits import (
    MIN_TRAINING_SAMPLES,
    Split,
    SplitName,
    default_split,
    group_samples,
    split_samples,
)
from wqjax.indices.samples import Samples
from wqjax.indices.scoring import IndexSettings, doe_readings, label

log = logging.getLogger("wqjax")

TABLES = ("metrics", "classes", "estimates", "selection", "sensitivity", "correlation")


@dataclass(frozen=True)
class Study:
    """The model, fitted on every sample, and `TABLES` of how such models did on samples kept from them."""

    model: IndexModel
    metrics: pd.DataFrame
    classes: pd.DataFrame
    estimates: pd.DataFrame
    selection: pd.DataFrame
    sensitivity: pd.DataFrame
    correlation: pd.DataFrame


@dataclass(frozen=True)
class Examples:
    """The samples that have a DOE index. `truth` holds it, with its inputs and sub-indices."""

    samples: Samples
    truth: pd.DataFrame

    @classmethod
    def read(cls, source: Any, settings: EstimateSettings) -> "Examples":
        samples = Samples(read_observations(source), settings.use)
        readings, _ = doe_readings(samples, IndexSettings())
        inputs = pd.DataFrame({name: each.counted(settings.non_detects) for name, each in readings.items()})
        parts = pd.DataFrame(doe.sub_indices(inputs.to_numpy()), columns=list(doe.SUB_INDICES))
        truth = inputs.join(parts).assign(index=doe.combine(parts.to_numpy())).dropna()
        if len(truth) <= MIN_TRAINING_SAMPLES:
            raise InputError(
                f"Only {len(truth)} of {len(samples):,} samples have all six inputs of the DOE index, and "
                f"learning it takes more than {MIN_TRAINING_SAMPLES}. "
                "`wqjax index --scheme doe` says what each one lacks."
            )
        log.info("%s of %s samples have all six inputs of the index.", f"{len(truth):,}", f"{len(samples):,}")
        return cls(samples, truth)

    @property
    def keys(self) -> pd.DataFrame:
        return self.samples.keys.loc[self.truth.index].reset_index(drop=True)

    @property
    def index(self) -> Float[np.ndarray, " sample"]:
        return self.truth["index"].to_numpy()

    def inputs(self, variables: tuple[Variable, ...]) -> pd.DataFrame:
        return read_predictors(self.samples, variables).loc[self.truth.index]


@dataclass(frozen=True)
class Trial:
    """One split of the examples, with the predictors that its training samples allow."""

    examples: Examples
    settings: EstimateSettings
    name: SplitName
    split: Split
    variables: tuple[Variable, ...]
    inputs: pd.DataFrame

    @classmethod
    def of(cls, examples: Examples, settings: EstimateSettings, name: SplitName) -> "Trial":
        split = split_samples(examples.keys, name, test_from=settings.test_from, seed=settings.seed)
        variables = choose_predictors(examples.samples, examples.truth.iloc[split.train], settings)
        return cls(examples, settings, name, split, variables, examples.inputs(variables))

    @property
    def groups(self) -> Int[np.ndarray, " sample"]:
        return group_samples(self.examples.keys, self.name)

    def fit_regressor(self, name: str, rows: Int[np.ndarray, " row"], checkpoints: Path | None = None) -> Any:
        inputs, index, seed = self.inputs.to_numpy()[rows], self.examples.index[rows], self.settings.seed
        if name not in ("blend", "multitask"):
            # The published MLP stops at its default number of epochs, converged or not.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return make_regressor(name, seed).fit(inputs, index)
        estimator = IndexEstimator(
            trees=name == "blend", random_state=seed, **self.settings.network.model_dump()
        )
        parts = self.examples.truth[list(doe.SUB_INDICES)].to_numpy()[rows]
        return estimator.fit(
            inputs, index, sub_indices=parts, groups=self.groups[rows], checkpoints=checkpoints
        )

    def fit_classifier(self, name: str, rows: Int[np.ndarray, " row"]) -> tuple[Any, str]:
        classes = doe.classify(self.examples.index[rows])
        forest, note = fit_classifier(name, self.inputs.to_numpy()[rows], classes, self.settings.seed)
        if note:
            log.warning("%s: %s.", name, note)
        return forest, note

    def test(self, name: str, checkpoints: Path | None) -> pd.DataFrame:
        """A model's estimates for the test samples, beside the truth."""
        train, test = self.split
        inputs, observed, note = self.inputs.to_numpy()[test], self.examples.index[test], ""
        if name in get_args(ClassifierName):
            forest, note = self.fit_classifier(name, train)
            found = pd.DataFrame({"class": label(forest.predict(inputs), doe.CLASSES)})
        elif name == "training-mean":
            mean = np.full(len(test), self.examples.index[train].mean())
            found = pd.DataFrame({"index": mean, "class": label(doe.classify(mean), doe.CLASSES)})
        else:
            found = IndexModel(self.variables, self.fit_regressor(name, train, checkpoints)).estimate(inputs)
        keys = self.examples.keys.iloc[test].reset_index(drop=True)
        truth = keys.assign(observed=observed, observed_class=label(doe.classify(observed), doe.CLASSES))
        return truth.join(found).assign(note=note)


def estimate(source: Any, config: Any = None, **options: Any) -> Study:
    """Learn the DOE index and its class from other variables.

    Args:
        source: Files, a folder, a DataFrame or `Observations`.
        config: `EstimateSettings`, or a YAML file of them; `options` go over it.
    """
    return carry_out(plan(source, EstimateSettings.resolve(config, options)))


def plan(source: Any, settings: EstimateSettings) -> list[Trial]:
    """Everything that can be refused, before anything is trained or written."""
    examples = Examples.read(source, settings)
    names = settings.split or ["time" if settings.test_from else default_split(examples.keys)]
    return [Trial.of(examples, settings, name) for name in dict.fromkeys(names)]


def carry_out(trials: list[Trial], checkpoints: Path | None = None) -> Study:
    """The first trial also serves the final model and the rankings. Training resumes from `checkpoints`."""
    first, settings = trials[0], trials[0].settings
    models = dict.fromkeys(
        filter(None, [settings.model, settings.classifier, *settings.compare, "training-mean"])
    )

    tested = {}
    for trial in trials:
        train, test = trial.split
        log.info("Inputs: %s.", ", ".join(trial.inputs.columns))
        log.info(
            "Split by %s: %s samples to learn from, %s to test on.",
            trial.name,
            f"{len(train):,}",
            f"{len(test):,}",
        )
        for name in models:
            log.info("Testing %s.", name)
            tested[trial.name, name] = trial.test(name, checkpoints and checkpoints / f"{trial.name}-{name}")

    everything = np.arange(len(first.inputs))
    log.info("Fitting %s on all the samples.", settings.model)
    regressor = first.fit_regressor(settings.model, everything, checkpoints and checkpoints / "final")
    classifier = first.fit_classifier(settings.classifier, everything)[0] if settings.classifier else None
    return Study(
        model=IndexModel(first.variables, regressor, classifier),
        metrics=_stacked({key: pd.DataFrame([summarise(table)]) for key, table in tested.items()}),
        classes=_stacked({key: metrics.by_class(*_classes(table)) for key, table in tested.items()}),
        estimates=_stacked(tested).drop(columns="note"),
        selection=_selection(first),
        sensitivity=_sensitivity(first),
        correlation=_correlation(first),
    )


def summarise(tested: pd.DataFrame) -> dict[str, Any]:
    """The scores of one table from `Trial.test`."""
    observed = tested["observed"]
    errors = (
        metrics.index_errors(observed.to_numpy(), tested["index"].to_numpy()) if "index" in tested else {}
    )
    covered = (
        {"coverage_80": observed.between(tested["q0.1"], tested["q0.9"]).mean()} if "q0.1" in tested else {}
    )
    classes = metrics.class_errors(*_classes(tested))
    return {"samples": len(tested), **errors, **covered, **classes, "note": tested["note"].iloc[0]}


def _classes(tested: pd.DataFrame) -> tuple[Int[np.ndarray, " sample"], Int[np.ndarray, " sample"]]:
    return tested["observed_class"].cat.codes.to_numpy(), tested["class"].cat.codes.to_numpy()


def _stacked(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["split", "model"]).reset_index(["split", "model"]).reset_index(drop=True)


def _selection(trial: Trial) -> pd.DataFrame:
    count, seed = trial.settings.select, trial.settings.seed
    if not count:
        return pd.DataFrame()
    log.info("Selecting the best few inputs.")
    return importance.select_greedily(
        trial.inputs, trial.examples.index, trial.split, trial.groups, count, seed
    )


def _sensitivity(trial: Trial) -> pd.DataFrame:
    if not trial.settings.sensitivity:
        return pd.DataFrame()
    log.info("Refitting the forest without each input.")
    lacking = [name for name in doe.INPUTS if name not in {each.indicator for each in trial.variables}]
    both = trial.inputs.assign(**{name: trial.examples.truth[name] for name in lacking})
    classes = doe.classify(trial.examples.index)
    tables = {
        among: importance.leave_one_out(inputs, classes, trial.split, trial.settings.seed)
        for among, inputs in {"predictors": trial.inputs, "all inputs": both}.items()
    }
    return pd.concat(tables, names=["among"]).reset_index("among").reset_index(drop=True)


def _correlation(trial: Trial) -> pd.DataFrame:
    table = trial.inputs.assign(**{"DOE index": trial.examples.index}).corr()
    return table.reset_index(names="variable")
