"""The estimators of the index as a benchmark: each study and split is a task, and ratios are to the training mean."""

import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field

from wqjax.data import Observations
from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.estimation.holdout import Holdout, ScoredSamples
from wqjax.estimation.metrics import class_errors
from wqjax.estimation.model import IndexModel, side_by_side
from wqjax.estimation.published import make_regressor
from wqjax.estimation.settings import ClassifierName, EstimateSettings, RegressorName
from wqjax.estimation.splits import SplitName
from wqjax.experiments.bench import Bench, Trial
from wqjax.experiments.config import MAX_TRIALS, Layer
from wqjax.experiments.outcomes import Answer, Judge, Outcome
from wqjax.experiments.plan import Setting
from wqjax.indices import doe
from wqjax.indices.bands import label
from wqjax.reading import read_observations
from wqjax.storage.regressors import portable
from wqjax.storage.run_folder import fingerprint

log = logging.getLogger("wqjax")

NETWORKS, TUNED_FOREST = ("blend", "multitask"), "tuned-forest"
# Lower in error than the published forest, which tries every input at each fork, and faster.
FOREST_SETTINGS = {"n_estimators": 200, "max_features": 0.33, "min_samples_leaf": 2}
# These ask `wqjax estimate` for things that a benchmark does not do.
UNUSED = {"classifier", "compare", "select", "sensitivity"}

ModelName = Literal[RegressorName, ClassifierName, "tuned-forest"]


class IndexEntry(EstimateSettings):
    """A model on one split. Every seed has the same split, which `seed` draws."""

    model: ModelName = "blend"  # type: ignore[assignment]
    seeds: int = Field(1, ge=1, le=MAX_TRIALS)


class IndexSuite(IndexEntry):
    reading: str | None = None
    models: Annotated[
        tuple[ModelName, ...], BeforeValidator(lambda each: [each] if isinstance(each, str) else each)
    ] = (*("blend", "xgboost", "tuned-forest", "random-forest", "smote-forest"),)
    studies: dict[str, Layer] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class IndexTask:
    """The arena of an estimator's trials, whose configs are each a model's name and a seed."""

    key: str
    holdout: Holdout
    trained_on: Provenance
    reading: dict[str, Any]

    def define(self, config: tuple[str, int]) -> dict[str, Any]:
        name, seed = config
        unread = UNUSED | {"seeds"} | ({"network"} if name not in NETWORKS else set())
        settings = self.holdout.settings.model_dump(mode="json", exclude=unread)
        return settings | {
            "model": name,
            "model_seed": seed,
            "data": self.key,
            "reading": self.reading,
            "target": "index",
        }

    def batch_of(self, config: tuple[str, int]) -> str:
        return str(config)

    def fit(self, configs: Sequence[tuple[str, int]], checkpoints: Path | None) -> list[Callable[[], Answer]]:
        ((name, seed),) = configs
        holdout = replace(self.holdout, settings=self.holdout.settings.model_copy(update={"seed": seed}))
        train, test = holdout.split
        if name in get_args(ClassifierName):
            forest = holdout.fit_classifier(name)[0]
            return [
                lambda: self._answer(
                    {"class": label(forest.predict(side_by_side(*holdout.features(test))), doe.CLASSES)}
                )
            ]
        if name == TUNED_FOREST:
            pipeline = make_regressor("random-forest", seed)
            pipeline[-1].set_params(**FOREST_SETTINGS)
            regressor = portable(pipeline.fit(side_by_side(*holdout.features(train)), holdout.scored.index[train]))
        else:
            regressor = holdout.fit_regressor(name, checkpoints and checkpoints / "final")
        model = IndexModel(holdout.variables, regressor, history=holdout.history, reading=self.reading)
        return [lambda: self._answer(model.estimate(*holdout.features(test)), model.write)]

    def judge(self, config: tuple[str, int]) -> Judge:
        return self._judge

    def _answer(self, estimates: Any, save: Callable[[Path], None] | None = None) -> Answer:
        keys = self.holdout.scored.keys.iloc[self.holdout.split.test].reset_index(drop=True)
        return Answer(keys.join(pd.DataFrame(estimates)), save=save)

    def _judge(self, answer: Answer) -> tuple[Outcome, pd.DataFrame]:
        index, (train, test) = self.holdout.scored.index, self.holdout.split
        estimates = answer.forecasts.assign(observed=index[test])
        facts = answer.facts | class_errors(doe.classify(index[test]), estimates["class"].cat.codes.to_numpy())
        if "index" not in estimates:
            return Outcome(pd.DataFrame([{"variable": "index", "n": len(test), **facts}])), estimates
        cells = estimates.rename(columns={"index": "forecast"}).astype({"station": "str"})
        month = cells["time"].to_numpy().astype("datetime64[M]").astype("datetime64[us]")  # its samples err together
        cells = cells.assign(
            origin=month, variable="index", lead=0, censored=np.int8(0), persistence=index[train].mean()
        )
        return Outcome.of(cells, replace(answer, facts=facts), pd.DataFrame(), overlap=1), estimates


@dataclass(frozen=True, eq=False)
class IndexPlan:
    """As `Plan`. Each of `entries` is a task's title, a model's settings there and a digest of the data."""

    entries: list[tuple[str, IndexEntry, str]]
    observations: Observations
    files: list[Any]

    @classmethod
    def of(cls, suite: IndexSuite, source: Any) -> "IndexPlan":
        observations, entries = read_observations(source, reading=suite.reading), []
        key = fingerprint(observations.table)
        for title, layer in (suite.studies or {"": {}}).items():
            study = IndexSuite.resolve(suite, layer)
            given = study.model_dump(include=set(IndexEntry.model_fields), exclude_unset=True)
            if unread := given.keys() & (
                UNUSED | {"model"} | (set() if {*NETWORKS} & {*study.models} else {"network"})
            ):
                raise InputError(f"The suite's models would ignore {min(unread)}. Remove that setting.")
            for split in study.split or get_args(SplitName):
                own = given | {"split": split} | ({} if split == "time" else {"test_from": None})
                task = f"{title}, {split}" if title else split
                entries += [
                    (task, IndexEntry.resolve(own, {"model": name}), key) for name in dict.fromkeys(study.models)
                ]
        return cls(entries, observations, [*observations.reading_log.inputs])

    @property
    def tables(self) -> list[pd.DataFrame]:
        return [self.observations.table]

    def with_entries(self, entries: list[Any]) -> "IndexPlan":
        return replace(self, entries=[(old[0], new, old[2]) for old, new in zip(self.entries, entries, strict=True)])

    def check(self) -> None:
        log.info("Tasks: %s.", "; ".join(self.tasks))

    @functools.cached_property
    def tasks(self) -> dict[str, IndexTask]:
        data, reading = Provenance.of(self.observations), self.observations.reading_log.lasting
        tasks, scored = {}, {}
        for title, entry, key in {each[0]: each for each in self.entries}.values():
            if (choices := str((entry.use, entry.non_detects))) not in scored:
                scored[choices] = ScoredSamples.read(self.observations, entry)
            tasks[title] = IndexTask(key, Holdout.of(scored[choices], entry, entry.split[0]), data, reading)
        return tasks

    @property
    def settings(self) -> dict[str, Setting]:
        return {title: Setting(task.trained_on) for title, task in self.tasks.items()}

    def carry_out(self, bench: Bench) -> list[Trial]:
        def take(number: int, title: str, entry: IndexEntry) -> list[Trial]:
            log.info("[%d/%d] %s: %s", number, len(self.entries), title, entry.model)
            seeds = range(entry.seed, entry.seed + entry.seeds)
            found = bench.run(self.tasks[title], [(entry.model, seed) for seed in seeds])
            return [Trial(title, entry.model, "", seed, *each) for seed, each in zip(seeds, found, strict=True)]

        return bench.in_turn([functools.partial(take, n, *each[:2]) for n, each in enumerate(self.entries, 1)])
