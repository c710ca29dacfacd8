"""From settings to trained ensembles: the members, and their training in one or two stages."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from wqjax.baselines import Fit
from wqjax.data import Variable
from wqjax.engine.members import Member, stack_padded
from wqjax.engine.training import Outcome, Schedule, train
from wqjax.engine.weights import flatten
from wqjax.errors import InputError
from wqjax.features.training_set import TrainingSet
from wqjax.features.windows import Examples
from wqjax.forecasting.config import MAX_MEMBERS, ForecastConfig, TrainingSettings
from wqjax.forecasting.training import prior
from wqjax.forecasting.training.design import FEWEST_STEPS_PER_ROUND, MOST_STEPS_PER_ROUND, design
from wqjax.forecasting.training.ensemble import Ensemble
from wqjax.forecasting.training.objective import Knots, Objective
from wqjax.models.network import Architecture, Network

# Early stopping looks at a sample of validation, so that checking costs little beside training.
STOPPING_ROWS = 2_048


def without_rates(config: ForecastConfig) -> ForecastConfig:
    """Configs that are equal after this train as one batch, in one compiled program."""
    rates = config.training.model_copy(update={"learning_rate": 1, "weight_decay": 0, "dropout": 0})
    return config.model_copy(update={"seed": 0, "training": rates})


@dataclass(frozen=True, eq=False)
class Course:
    """All that the engine needs to train the members of some configs as one batch."""

    untrained: Ensemble
    objective: Objective
    members: list[Member]
    schedule: Schedule

    @classmethod
    def of(
        cls,
        configs: Sequence[ForecastConfig],
        targets: Sequence[Variable],
        training: TrainingSet,
        start: Ensemble | None = None,
    ) -> "Course":
        settings, framing = configs[0].training, configs[0].framing
        architecture = design(configs[0], targets, training.examples)
        rows = _batch_units(training, training.train_rows, settings)
        schedule, rounds = _schedule(settings, len(rows))
        stopping = np.sort(np.random.default_rng(0).permutation(training.validation_rows)[:STOPPING_ROWS])
        members = [
            Member(
                config.seed * MAX_MEMBERS + number,
                _initial_weights(architecture, config, number, start),
                rows,
                stopping,
                rounds,
                config.training.learning_rate,
                config.training.weight_decay,
                config.training.dropout,
            )
            for config in configs
            for number in range(settings.members)
        ]
        objective = Objective(framing, squared=settings.loss != "pinball", precision=settings.precision)
        return cls(Ensemble(architecture, framing, np.empty(0)), objective, members, schedule)

    def run(self, examples: Examples, folder: Path | None, label: str) -> Outcome:
        blueprint = self.untrained.blueprint
        return train(blueprint, self.objective, examples, self.members, self.schedule, folder=folder, label=label)


def fit_ensembles(
    configs: Sequence[ForecastConfig],
    targets: Sequence[Variable],
    training: TrainingSet,
    folder: Path | None,
    start: Ensemble | None = None,
) -> list[Fit | None]:
    """An ensemble for each config, or None where all its members diverged.

    Validation decides how long each member trains. It then trains that long again, on validation rows too.
    """
    settings, examples, held_out = configs[0].training, training.examples, training.validation_rows
    course = Course.of(configs, targets, training, start)
    schedule, units = course.schedule, len(course.members[0].train_rows)
    first = last = course.run(examples, folder and folder / "train", "Training")
    stages = {"train": first}
    if settings.refit and len(held_out):
        every_row = _batch_units(training, np.arange(len(training.time)), settings)
        lengths = np.round(first.best_round * len(every_row) / units) * ~first.diverged
        again = [
            replace(member, train_rows=every_row, validation_rows=held_out[:0], rounds=int(length))
            for member, length in zip(course.members, lengths, strict=True)
        ]
        unsplit = examples._replace(split=np.int32(0))
        last = stages["refit"] = replace(course, members=again).run(unsplit, folder and folder / "refit", "Refitting")

    def result(numbers: Int[np.ndarray, " member"]) -> Fit | None:
        sound = numbers[~(first.diverged | last.diverged)[numbers]]
        if not len(sound):
            return None
        chosen, final = (replace(course.untrained, weights=outcome.weights[sound]) for outcome in (first, last))
        steps = sum(outcome.rounds_run[numbers].sum() for outcome in stages.values()) * schedule.steps_per_round
        return Fit(
            final,
            chosen,
            chosen.mean_of(Knots(chosen.framing), examples, held_out) if len(held_out) else None,
            _history(stages, numbers, schedule.steps_per_round),
            int(steps * schedule.batch * len(training.train_rows) / units),
        )

    return [result(numbers) for numbers in np.arange(len(course.members)).reshape(len(configs), -1)]


def _initial_weights(
    architecture: Architecture, config: ForecastConfig, number: int, start: Ensemble | None
) -> Float[np.ndarray, " weight"]:
    if start is not None:
        if start.architecture != architecture:
            raise InputError("A saved model can be fine-tuned only with the network and inputs that it has.")
        return np.asarray(start.weights[number % len(start.weights)])
    network = Network(architecture, rng=np.random.default_rng([config.seed, number]))
    if config.network.pretrained and prior.suits(architecture):
        return prior.start_from_prior(network, number)
    return flatten(network)


def _batch_units(training: TrainingSet, rows: np.ndarray, settings: TrainingSettings) -> Int[np.ndarray, "unit *row"]:
    """What a batch counts: single windows, or all stations' windows at one time."""
    if settings.batch_of == "windows":
        return rows
    return stack_padded(np.split(rows, np.flatnonzero(np.diff(training.time[rows])) + 1))


def _schedule(settings: TrainingSettings, units: int) -> tuple[Schedule, int]:
    """The schedule and the most rounds. A round is an epoch, where that is neither very short nor very long."""
    epoch = math.ceil(units / settings.batch)
    if settings.epochs:
        parts = math.ceil(epoch / (4 * MOST_STEPS_PER_ROUND))
        per_round, rounds = math.ceil(epoch / parts), settings.epochs * parts
    else:
        per_round = min(max(epoch, FEWEST_STEPS_PER_ROUND), MOST_STEPS_PER_ROUND, settings.steps)
        rounds = settings.steps // per_round
    root = settings.loss == "rmse"
    limits = (settings.patience, settings.averaging, settings.max_gradient_norm)
    return Schedule(settings.batch, per_round, *limits, root), rounds


def _history(stages: dict[str, Outcome], numbers: Int[np.ndarray, " member"], steps_per_round: int) -> pd.DataFrame:
    rows: list[dict[str, Any]] = [
        {
            "stage": stage,
            "member": member,
            "step": (done + 1) * steps_per_round,
            "train_loss": outcome.train_loss[number, done],
            "validation_loss": outcome.validation_loss[number, done],
            "best": done + 1 == outcome.best_round[number],
            "diverged": outcome.diverged[number],
        }
        for stage, outcome in stages.items()
        for member, number in enumerate(numbers)
        for done in range(outcome.rounds_run[number])
    ]
    return pd.DataFrame(rows)
