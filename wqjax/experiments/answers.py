"""Fits wqjax's models or a peer for a test period. Each held-out station is forecast by the fold that lacks it."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wqjax.data import Panel
from wqjax.experiments.bench import grouped
from wqjax.experiments.config import TrialConfig
from wqjax.experiments.outcomes import QUANTILES, Answer
from wqjax.experiments.peers import Cells, Peer, Series
from wqjax.experiments.truth import cell_table, reporting_at
from wqjax.forecasting.backtesting import Fold
from wqjax.forecasting.model import Model, fit_models
from wqjax.forecasting.prediction import rounded
from wqjax.forecasting.store import save_models
from wqjax.forecasting.training.design import design, starts_from_prior
from wqjax.forecasting.training.ensemble import Ensemble

HeldOut = Sequence[Sequence[str]]


def of_ours(
    configs: Sequence[TrialConfig], folds: list[Fold], held_out: HeldOut, reading: dict[str, Any], folder: Path | None
) -> list[Callable[[], Answer] | None]:
    """`folds` are as from `Period.folds`. The model that is saved is the first's, which knows every station."""
    by_fold: dict[int, list[Model | None]] = {}
    for part, numbers in enumerate(grouped(_shapes(configs[0], fold) for fold in folds) if held_out else [[0]]):
        problems = [folds[number].problem for number in numbers for _ in configs]
        models = fit_models([*configs] * len(numbers), problems, folder and folder / f"part-{part}")
        by_fold |= {number: models[place * len(configs) :][: len(configs)] for place, number in enumerate(numbers)}
    return [
        functools.partial(_answer, models, folds, held_out, reading) if all(models) else None
        for models in zip(*(by_fold[number] for number in range(len(folds))), strict=True)
    ]


def _shapes(config: TrialConfig, fold: Fold) -> Any:
    """What must be equal for the networks of two folds to train as one batch."""
    training = fold.problem.training
    if not config.is_network or training.streamed:
        return fold
    return design(config, fold.dataset.targets, training), training.split, training.timeline.series.shape[::2]


def _answer(models: Sequence[Model], folds: list[Fold], held_out: HeldOut, reading: dict[str, Any]) -> Answer:
    model, whole = models[0], folds[0]

    def table(number: int) -> pd.DataFrame:
        return models[number].predict(folds[number].dataset, whole.origins).table(model.config.quantiles)

    def save(folder: Path) -> None:
        save_models([model], [model.predict(whole.dataset, whole.origins[:1])], reading, folder)

    parts = [(rows := table(number))[rows["station"].isin(own)] for number, own in enumerate(held_out, 1)]
    facts: dict[str, Any] = {
        "horizon": model.encoder.horizon,
        "inputs": ", ".join(model.encoder.names),
        "windows": sum(each.windows_trained for each in models),
    }
    # Validation is on the training stations, and so says nothing of how a model does at others.
    if len(model.validation) and not held_out:
        facts["validation_mae_ratio"] = 1 - model.validation.set_index("variable")["skill"]
    if isinstance(network := model.predictor, Ensemble):
        facts["pretrained"] = starts_from_prior(model.config, network.architecture)
        facts["tied"] = getattr(network.architecture, "tied", None)
    return Answer(pd.concat(parts or [table(0)], ignore_index=True), facts, model.history, model.gates, save)


def of_peer(
    peer: Peer, config: TrialConfig, fold: Fold, series: Series, past: Panel, held_out: HeldOut
) -> Callable[[], Answer]:
    """A peer learns from `past`, and reads `series` up to each origin."""
    settings, stations = peer.settings.resolve(config.baseline), fold.dataset.panel.stations
    forecasters = [
        peer.fit(series.with_values(past.values[:, ~np.isin(past.stations, own)]), settings, config.seed)
        for own in held_out or [()]
    ]

    def answer() -> Answer:
        parts = []
        for forecaster, own in zip(forecasters, held_out or [stations], strict=True):
            origin, station, task = np.nonzero(reporting_at(fold) & np.isin(stations, own)[:, None])
            cells = Cells(fold.origins[origin], station, task)
            known = ~np.isnan(series.held[cells])  # all of a new series' readings may have been dropped as faults
            quantiles = np.zeros((len(known), series.horizon, len(QUANTILES)))
            quantiles[known] = forecaster(series, Cells(*(each[known] for each in cells)))
            row, lead = np.indices(quantiles.shape[:2]).reshape(2, -1)
            columns = dict(zip(QUANTILES, rounded(np.sort(quantiles)[row, lead]).T, strict=True))
            table = cell_table(fold, cells.step[row], station[row], task[row], lead)
            parts.append(table.assign(forecast=columns["q0.5"], **columns))
        facts = {"horizon": series.horizon, "inputs": ", ".join(each.name for each in past.variables)}
        return Answer(pd.concat(parts, ignore_index=True), facts)

    return answer
