"""The whole job of `wqjax estimate`: test the models on held-out samples, then fit one on them all."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.indices import doe
from wqjax.indices.estimation import importance, metrics
from wqjax.indices.estimation.model import IndexModel
from wqjax.indices.estimation.settings import EstimateSettings
from wqjax.indices.estimation.splits import (
    default_split,
)
from wqjax.indices.estimation.trial import Examples, Trial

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
    models = dict.fromkeys(filter(None, [settings.model, settings.classifier, *settings.compare, "training-mean"]))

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

    log.info("Fitting %s on all the samples.", settings.model)
    whole = first.with_every_sample()
    regressor = whole.fit_regressor(settings.model, checkpoints and checkpoints / "final")
    classifier = whole.fit_classifier(settings.classifier)[0] if settings.classifier else None
    return Study(
        model=IndexModel(whole.variables, regressor, classifier, whole.history),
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
    errors = metrics.index_errors(observed.to_numpy(), tested["index"].to_numpy()) if "index" in tested else {}
    covered = {"coverage_80": observed.between(tested["q0.1"], tested["q0.9"]).mean()} if "q0.1" in tested else {}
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
    return importance.select_greedily(trial.inputs, trial.examples.index, trial.split, trial.groups, count, seed)


def _sensitivity(trial: Trial) -> pd.DataFrame:
    if not trial.settings.sensitivity:
        return pd.DataFrame()
    log.info("Refitting the forest without each input.")
    lacking = [name for name in doe.INPUTS if name not in {each.indicator for each in trial.variables}]
    both = trial.inputs.assign(**{name: trial.examples.truth[name].to_numpy() for name in lacking})
    classes = doe.classify(trial.examples.index)
    tables = {
        among: importance.leave_one_out(inputs, classes, trial.split, trial.settings.seed)
        for among, inputs in {"predictors": trial.inputs, "all inputs": both}.items()
    }
    return pd.concat(tables, names=["among"]).reset_index("among").reset_index(drop=True)


def _correlation(trial: Trial) -> pd.DataFrame:
    table = trial.inputs.assign(**{"DOE index": trial.examples.index}).corr()
    return table.reset_index(names="variable")
