"""Adaptive search: Optuna proposes settings in waves, which train as one batch, and stops the poor ones early."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from wqjax import engine
from wqjax.engine.callbacks import Report
from wqjax.errors import InputError
from wqjax.experiments.bench import Bench, grouped
from wqjax.experiments.config import Entry, Layer, Range, TrialConfig, flat, setting_of
from wqjax.experiments.outcomes import Outcome
from wqjax.experiments.period import Period
from wqjax.experiments.shelf import name_of
from wqjax.forecasting.model import Problem
from wqjax.forecasting.training.fitting import engine_arguments, plan_training

WAVE, KEPT_ONE_IN, FIRST_RUNG = 8, 3, 0.1
# Optuna counts steps in whole numbers. These are millionths of a training, so that unlike lengths compare.
WHOLE = 1_000_000
# These change what the validation loss measures, or come after it.
UNSEARCHABLE = ("training.loss", "training.validation", "training.refit")

# From how far training has got, and the losses of the candidates that are still at it: those to stop.
Review = Callable[[int, dict[int, float]], list[int]]


def probes(entry: Entry, point: Layer) -> list[Layer]:
    """Points that between them have each choice and each end of a range, to check before the search."""
    space, config = entry.space(), entry.config_at(point)
    for key in space:
        if not (key.startswith(("training.", "network.")) or key == "inputs.window") or key in UNSEARCHABLE:
            raise InputError(f"search: {key} cannot be chosen by a network's validation loss. Put it in a `grid`.")
    if space and config.is_network:
        _optuna()
        if not config.training.validation:
            raise InputError("A search needs validation rows. Set training.validation above 0.")
    ends = {key: each if isinstance(each, list) else [each.low, each.high] for key, each in space.items()}
    first = {key: values[0] for key, values in ends.items()}
    return [first, *(first | {key: value} for key, values in ends.items() for value in values[1:])]


def best_point(
    bench: Bench, period: Period, entry: Entry, config_at: Callable[[Layer], TrialConfig], point: Layer
) -> tuple[Layer, pd.DataFrame | None]:
    """`point` with the best settings found, and a row for each candidate.

    Each wave's losses go on the shelf. Optuna is seeded, so telling it those again resumes or extends the search.
    """
    if not entry.search or not config_at(point).is_network:
        return point, None
    optuna, space = _optuna(), entry.space()
    sampler = optuna.samplers.TPESampler(seed=entry.seed, n_startup_trials=WAVE, multivariate=True, constant_liar=True)
    pruner = optuna.pruners.SuccessiveHalvingPruner(int(FIRST_RUNG * WHOLE), KEPT_ONE_IN)
    study = optuna.create_study(sampler=sampler, pruner=pruner)
    distributions = {key: _distribution(key, values, config_at) for key, values in space.items()}
    encoded = functools.lru_cache(1)(lambda window: period.fold(config_at(point | {"inputs.window": window})).problem)
    points, rows, earlier = [], [], ""
    for first in range(0, entry.search_trials, WAVE):
        wave = [study.ask(distributions) for _ in range(min(WAVE, entry.search_trials - first))]
        points += [point | {key: _value(space[key], drawn) for key, drawn in each.params.items()} for each in wave]
        for numbers in grouped(period.batch_of(config_at(each)) for each in points[first:]):
            trials, configs = [wave[n] for n in numbers], [config_at(points[first + n]) for n in numbers]
            definition = {"model": "search", "after": earlier, "candidates": list(map(period.define, configs))}
            curves = _curves(bench, definition, trials, configs, encoded)
            earlier = name_of(definition)
            rows += [_tell(study, trial, curves[curves["candidate"] == n]) for n, trial in enumerate(trials)]
    table = pd.DataFrame(points).join(pd.DataFrame(rows).set_index("candidate")).rename_axis("candidate")
    if not np.isfinite(table["validation_loss"]).any():
        raise InputError("Every candidate of the search diverged. Lower the range of training.learning_rate.")
    return points[table["validation_loss"].argmin()], table.reset_index()


def train_candidates(problem: Problem, configs: Sequence[TrialConfig], review: Review) -> pd.DataFrame:
    """A row for each candidate and round. `loss` is the mean of its members' best validation losses so far."""
    arguments = engine_arguments(configs, *plan_training(configs, problem.dataset.targets, [problem.training]))
    best = np.full((len(configs), configs[0].training.ensemble_size), np.inf)
    rows: list[tuple] = []

    def after_round(report: Report) -> np.ndarray:
        np.fmin(best, report.validation_loss.reshape(best.shape), out=best)
        progress, active = WHOLE * report.step // arguments["steps"], report.active.reshape(best.shape).any(axis=1)
        losses = {int(number): float(best[number].mean()) for number in np.flatnonzero(active)}
        stopped = review(progress, losses)
        rows.extend((number, report.step, progress, loss, number in stopped) for number, loss in losses.items())
        return np.isin(np.arange(len(configs)), stopped).repeat(best.shape[1])

    engine.fit(**arguments, callbacks=[after_round], label="Searching")
    return pd.DataFrame(rows, columns=["candidate", "step", "progress", "loss", "stopped"])


def _curves(
    bench: Bench, definition: Layer, trials: list[Any], configs: list[TrialConfig], encoded: Callable[[int], Problem]
) -> pd.DataFrame:
    """The candidates' losses, from training or from the shelf. Either way, the pruner hears of them."""
    heard: set[int] = set()

    def review(progress: int, losses: dict[int, float]) -> list[int]:
        heard.add(progress)
        for number, loss in losses.items():
            trials[number].report(loss, progress)
        # The pruner weighs each against those that it has judged before, so the best go first.
        return [number for number in sorted(losses, key=losses.__getitem__) if trials[number].should_prune()]

    def train(_: list[Any], checkpoints: Path | None) -> None:
        curves = train_candidates(encoded(configs[0].inputs.window), configs, review)
        bench.shelf.put(definition, Outcome(history=curves))

    bench.once({name_of(definition): None}, train)
    curves = bench.shelf.get(name_of(definition)).history
    for progress, rows in curves[~curves["progress"].isin(heard)].groupby("progress"):
        review(int(progress), dict(zip(rows["candidate"], rows["loss"], strict=True)))  # type: ignore[arg-type]
    return curves


def _tell(study: Any, trial: Any, curve: pd.DataFrame) -> Layer:
    last = curve.iloc[-1]
    if last["stopped"]:
        study.tell(trial, state=_optuna().trial.TrialState.PRUNED)
    else:
        study.tell(trial, float(last["loss"]))
    return {
        "candidate": trial.number,
        "validation_loss": last["loss"],
        "steps": last["step"],
        "stopped": last["stopped"],
    }


def _distribution(key: str, values: list[Any] | Range, config_at: Callable[[Layer], TrialConfig]) -> Any:
    kinds = _optuna().distributions
    if isinstance(values, list):
        return kinds.CategoricalDistribution(range(len(values)))
    whole = isinstance(flat(config_at({key: values.low}))[setting_of(key)], int | dict)
    return (kinds.IntDistribution if whole else kinds.FloatDistribution)(values.low, values.high, log=values.log)


def _value(values: list[Any] | Range, drawn: Any) -> Any:
    """A number keeps three digits, so that the settings shown are the settings used."""
    if isinstance(values, list):
        return values[drawn]
    return drawn if isinstance(drawn, int) else min(max(float(f"{drawn:.3g}"), values.low), values.high)


def _optuna() -> ModuleType:
    try:
        import optuna
    except ImportError:
        raise InputError('A search needs Optuna. Install it with: pip install "wqjax[search]"') from None
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna
