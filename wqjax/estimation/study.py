"""The whole job of `wqjax estimate`: test the models on held-out samples, then fit one on them all."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from wqjax.estimation import importance, metrics
from wqjax.estimation.holdout import Holdout, ScoredSamples
from wqjax.estimation.model import IndexModel
from wqjax.estimation.settings import EstimateSettings
from wqjax.estimation.splits import MEAN_BASELINE, default_split
from wqjax.indices import doe
from wqjax.storage.tables import Tables

log = logging.getLogger("wqjax")


@dataclass(frozen=True, eq=False)
class Study(Tables):
    """The model, fitted on every sample, and tables of how such models did on samples kept from them."""

    model: IndexModel
    metrics: pd.DataFrame
    classes: pd.DataFrame
    estimates: pd.DataFrame
    permutation: pd.DataFrame
    selection: pd.DataFrame
    sensitivity: pd.DataFrame
    correlation: pd.DataFrame

    def write(self, folder: Path) -> None:
        self.model.write(folder)
        super().write(folder)

    @classmethod
    def read(cls, folder: Path, **others: Any) -> Self:
        """A folder from `IndexModel.save` has the model alone, and gives empty tables."""
        study = super().read(folder, model=IndexModel.load(folder), **others)
        if study.metrics.empty:
            return study
        classes = dict.fromkeys(["observed_class", "class"], pd.CategoricalDtype(list(doe.CLASSES)))
        notes = study.metrics["note"].astype("str").fillna("")
        return dataclasses.replace(
            study, metrics=study.metrics.assign(note=notes), estimates=study.estimates.astype(classes)
        )


def plan_holdouts(source: Any, settings: EstimateSettings) -> list[Holdout]:
    """One for each split. Bad data and settings are refused here, before anything is trained or written."""
    scored = ScoredSamples.read(source, settings)
    names = settings.split or ["time" if settings.test_from else default_split(scored.keys)]
    return [Holdout.of(scored, settings, name) for name in dict.fromkeys(names)]


def run_study(holdouts: list[Holdout], checkpoints: Path | None = None) -> Study:
    """The first holdout also serves the final model and the rankings. Training resumes from `checkpoints`."""
    first, settings = holdouts[0], holdouts[0].settings
    models = dict.fromkeys(filter(None, [settings.model, settings.classifier, *settings.compare, MEAN_BASELINE]))

    estimates, scores, permutation = {}, {}, pd.DataFrame()
    for holdout in holdouts:
        if holdout is first or holdout.variables != first.variables:
            for reason, names in holdout.left_out.items():
                log.info("Left out, %s: %s.", reason, ", ".join(names))
            log.info("Inputs: %s.", ", ".join(holdout.inputs.columns))
        sizes = (f"{len(rows):,}" for rows in holdout.split)
        log.info("Split (%s): %s samples to learn from, %s to test on.", holdout.name, *sizes)
        for number, name in enumerate(models, 1):
            if name != MEAN_BASELINE:
                log.info("Testing %s (%d of %d).", name, number, len(models) - 1)
            tested = holdout.test(name, checkpoints and checkpoints / f"{holdout.name}-{name}")
            estimates[holdout.name, name] = tested.estimates
            scores[holdout.name, name] = pd.DataFrame([metrics.summarise(tested.estimates)]).assign(note=tested.note)
            if tested.model and (holdout.name, name) == (first.name, settings.model):
                permutation = _stacked({(holdout.name, name): _permutation(holdout, tested.model)})

    log.info("Fitting %s on all the samples.", settings.model)
    whole = first.with_every_sample()
    regressor = whole.fit_regressor(settings.model, checkpoints and checkpoints / "final")
    classifier = whole.fit_classifier(settings.classifier)[0] if settings.classifier else None
    return Study(
        model=IndexModel(whole.variables, regressor, classifier, whole.history),
        metrics=_stacked(scores),
        classes=_stacked({key: metrics.by_class(*metrics.class_positions(rows)) for key, rows in estimates.items()}),
        estimates=_stacked(estimates),
        permutation=permutation,
        selection=_selection(first),
        sensitivity=_sensitivity(first),
        correlation=_correlation(first),
    )


def _stacked(tables: dict[Any, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["split", "model"]).reset_index(["split", "model"]).reset_index(drop=True)


def _permutation(holdout: Holdout, model: IndexModel) -> pd.DataFrame:
    log.info("Shuffling each input among the test samples.")
    test = holdout.split.test
    return importance.shuffle_each(
        lambda inputs, usual: model.estimate(inputs, usual)["index"].to_numpy(),
        list(holdout.inputs.columns),
        *holdout.features(test),
        holdout.scored.index[test],
        holdout.settings.seed,
    )


def _selection(holdout: Holdout) -> pd.DataFrame:
    count, seed = holdout.settings.select, holdout.settings.seed
    if not count:
        return pd.DataFrame()
    log.info("Selecting the best few inputs.")
    return importance.select_greedily(holdout.inputs, holdout.scored.index, holdout.split, holdout.groups, count, seed)


def _sensitivity(holdout: Holdout) -> pd.DataFrame:
    if not holdout.settings.sensitivity:
        return pd.DataFrame()
    lacking = [name for name in doe.INPUTS if name not in {each.indicator for each in holdout.variables}]
    both = holdout.inputs.assign(**{name: holdout.scored.truth[name].to_numpy() for name in lacking})
    classes = doe.classify(holdout.scored.index)
    tables = {
        among: importance.leave_one_out(inputs, classes, holdout.split, holdout.settings.seed)
        for among, inputs in {"predictors": holdout.inputs, "all inputs": both}.items()
    }
    return pd.concat(tables, names=["among"]).reset_index("among").reset_index(drop=True)


def _correlation(holdout: Holdout) -> pd.DataFrame:
    table = holdout.inputs.assign(**{"DOE index": holdout.scored.index}).corr()
    return table.reset_index(names="variable")
