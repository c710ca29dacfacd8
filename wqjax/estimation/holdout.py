"""Fitting a model on one side of a split, and applying it to the other."""

import dataclasses
import logging
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from sklearn.exceptions import ConvergenceWarning

from wqjax.data import Variable
from wqjax.errors import InputError
from wqjax.estimation.estimator import IndexEstimator
from wqjax.estimation.history import History
from wqjax.estimation.model import IndexModel, side_by_side
from wqjax.estimation.predictors import LeftOut, choose_predictors, read_predictors
from wqjax.estimation.published import fit_classifier, make_regressor
from wqjax.estimation.settings import ClassifierName, EstimateSettings
from wqjax.estimation.splits import (
    MEAN_BASELINE,
    MIN_TRAINING_SAMPLES,
    Split,
    SplitName,
    group_samples,
    split_samples,
)
from wqjax.indices import doe
from wqjax.indices.bands import label
from wqjax.indices.samples import Samples
from wqjax.indices.scoring import IndexSettings, doe_readings
from wqjax.reading import read_observations
from wqjax.storage.regressors import portable

log = logging.getLogger("wqjax")

Features = tuple[Float[np.ndarray, "sample input"], Float[np.ndarray, "sample input"] | None]


class HeldOutEstimates(NamedTuple):
    """A model's estimates for the test samples, beside the truth, and the `model` if it is a regressor."""

    estimates: pd.DataFrame
    model: IndexModel | None
    note: str


@dataclass(frozen=True)
class ScoredSamples:
    """The samples that have a DOE index. `truth` holds it with its inputs and parts, by sample number."""

    samples: Samples
    truth: pd.DataFrame

    @classmethod
    def read(cls, source: Any, settings: EstimateSettings) -> Self:
        samples = Samples(read_observations(source), settings.use)
        readings, _ = doe_readings(samples, IndexSettings())
        inputs = pd.DataFrame({name: each.counted(settings.non_detects) for name, each in readings.items()})
        parts = pd.DataFrame(doe.sub_indices(inputs.to_numpy()), columns=list(doe.SUB_INDICES))
        truth = inputs.join(parts).assign(index=doe.combine(parts.to_numpy())).dropna()
        counted = f"{len(truth):,} of {len(samples):,} samples have all six inputs of the DOE index"
        if len(truth) <= MIN_TRAINING_SAMPLES:
            raise InputError(
                f"Only {counted}, and learning it takes more than {MIN_TRAINING_SAMPLES}. "
                "`wqjax index --scheme doe` says what each one lacks."
            )
        log.info("%s.", counted)
        return cls(samples, truth)

    @property
    def keys(self) -> pd.DataFrame:
        return self.samples.keys.loc[self.truth.index].reset_index(drop=True)

    @property
    def index(self) -> Float[np.ndarray, " sample"]:
        return self.truth["index"].to_numpy()


@dataclass(frozen=True)
class Holdout:
    """One split of the scored samples, with the predictors that its training samples allow."""

    scored: ScoredSamples
    settings: EstimateSettings
    name: SplitName
    split: Split
    variables: tuple[Variable, ...]
    left_out: LeftOut

    @classmethod
    def of(cls, scored: ScoredSamples, settings: EstimateSettings, name: SplitName) -> Self:
        split = split_samples(scored.keys, name, test_from=settings.test_from, seed=settings.seed)
        variables, left_out = choose_predictors(scored.samples, scored.truth.iloc[split.train], settings)
        return cls(scored, settings, name, split, variables, left_out)

    def with_every_sample(self) -> Self:
        everything = np.arange(len(self.scored.truth))
        return dataclasses.replace(self, split=Split(everything, everything[:0]))

    @cached_property
    def inputs(self) -> pd.DataFrame:
        return read_predictors(self.scored.samples, self.variables).iloc[self.scored.truth.index]

    @cached_property
    def history(self) -> History | None:
        return History(self.inputs.iloc[self.split.train]) if self.settings.history else None

    @property
    def groups(self) -> Int[np.ndarray, " sample"]:
        return group_samples(self.scored.keys, self.name)

    def features(self, rows: Int[np.ndarray, " row"]) -> Features:
        """The rows' inputs and usual levels. No test row is among a training row's earlier visits."""
        inputs = self.inputs.iloc[rows]
        return inputs.to_numpy(), self.history.usual(inputs) if self.history else None

    def fit_regressor(self, name: str, checkpoints: Path | None = None) -> Any:
        rows, seed = self.split.train, self.settings.seed
        (inputs, usual), index = self.features(rows), self.scored.index[rows]
        if name not in ("blend", "multitask"):
            # The published MLP stops at its default number of epochs, converged or not.
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                return portable(make_regressor(name, seed).fit(side_by_side(inputs, usual), index))
        estimator = IndexEstimator(trees=name == "blend", random_state=seed, **self.settings.network.model_dump())
        parts = self.scored.truth[list(doe.SUB_INDICES)].to_numpy()[rows]
        return estimator.fit(
            inputs, index, usual=usual, sub_indices=parts, groups=self.groups[rows], checkpoints=checkpoints
        )

    def fit_classifier(self, name: str) -> tuple[Any, str]:
        rows = self.split.train
        classes = doe.classify(self.scored.index[rows])
        forest, note = fit_classifier(name, side_by_side(*self.features(rows)), classes, self.settings.seed)
        if note:
            log.warning("%s: %s.", name, note)
        return portable(forest), note

    def test(self, name: str, checkpoints: Path | None = None) -> HeldOutEstimates:
        train, test = self.split
        features, observed, model, note = self.features(test), self.scored.index[test], None, ""
        if name in get_args(ClassifierName):
            forest, note = self.fit_classifier(name)
            found = pd.DataFrame({"class": label(forest.predict(side_by_side(*features)), doe.CLASSES)})
        elif name == MEAN_BASELINE:
            mean = np.full(len(test), self.scored.index[train].mean())
            found = pd.DataFrame({"index": mean, "class": label(doe.classify(mean), doe.CLASSES)})
        else:
            model = IndexModel(self.variables, self.fit_regressor(name, checkpoints))
            found = model.estimate(*features)
        keys = self.scored.keys.iloc[test].reset_index(drop=True)
        truth = keys.assign(observed=observed, observed_class=label(doe.classify(observed), doe.CLASSES))
        return HeldOutEstimates(truth.join(found), model, note)
