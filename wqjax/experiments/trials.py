"""Backtests trials that differ only in seed and rates as one batch, and keeps what they found."""

import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from wqjax.engine import cluster
from wqjax.forecasting.backtesting import Fold, score_groups
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.model import Model, fit_models
from wqjax.forecasting.scoring.evaluation import observations, scored_cells
from wqjax.forecasting.scoring.metrics import score
from wqjax.forecasting.training.fitting import without_rates
from wqjax.storage.files import write_text
from wqjax.storage.run_folder import remove_checkpoints
from wqjax.storage.tables import Tables

DONE = "done"


@dataclass(frozen=True, eq=False)
class Period:
    """Data, and the part of it that tests. `key` tells periods apart."""

    key: str
    table: pd.DataFrame
    static: pd.DataFrame
    test_from: pd.Timestamp
    stride: int

    def fold(self, config: ForecastConfig) -> Fold:
        return Fold.of(self.table, self.static, config, self.test_from, self.stride)


@dataclass(frozen=True, eq=False)
class Trials(Tables):
    """Every table has a `trial` column. A trial whose members all diverged has no rows."""

    scores: pd.DataFrame
    groups: pd.DataFrame
    history: pd.DataFrame
    gates: pd.DataFrame
    example: pd.DataFrame

    @classmethod
    def joined(cls, parts: Sequence["Trials"]) -> "Trials":
        columns = ([getattr(part, each.name) for part in parts] or [pd.DataFrame()] for each in fields(cls))
        return cls(*(pd.concat(tables, ignore_index=True) for tables in columns))

    def labelled(self, labels: pd.DataFrame) -> "Trials":
        """With `trial` replaced by the columns of `labels`, which has a row for each trial."""
        tables = (getattr(self, each.name) for each in fields(self))
        numbered = labels.reset_index(drop=True).rename_axis("trial").reset_index()
        return Trials(*(numbered.merge(t, on="trial").drop(columns="trial") if len(t) else t for t in tables))


def batches_of(configs: Sequence[ForecastConfig]) -> list[list[int]]:
    """The positions of the configs that can train together."""
    batches: dict[str, list[int]] = {}
    for number, config in enumerate(configs):
        batches.setdefault(without_rates(config).model_dump_json(), []).append(number)
    return list(batches.values())


class Bench:
    """Runs each batch of trials once. With a `folder`, finished batches outlast the process."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.finished: dict[str, Trials] = {}

    def run(self, period: Period, configs: Sequence[ForecastConfig], labels: pd.DataFrame) -> Trials:
        return Trials.joined(
            [
                self._batch(period, [configs[n] for n in numbers]).labelled(labels.iloc[numbers])
                for numbers in batches_of(configs)
            ]
        )

    def _batch(self, period: Period, configs: list[ForecastConfig]) -> Trials:
        described = [period.key, *(each.model_dump_json(exclude={"inputs": {"static"}}) for each in configs)]
        key = hashlib.sha256("\n".join(described).encode()).hexdigest()[:16]
        folder = self.folder / key if self.folder else None
        if key in self.finished:
            return self.finished[key]
        if folder and cluster.from_leader((folder / DONE).exists()):
            return Trials.read(folder)
        self.finished[key] = trials = _backtest(period, configs, folder / "training" if folder else None)
        if folder and cluster.leads():
            trials.write(folder)
            write_text("", folder / DONE)
            remove_checkpoints(folder / "training")
        return trials


def _backtest(period: Period, configs: list[ForecastConfig], folder: Path | None) -> Trials:
    fold, started = period.fold(configs[0]), time.perf_counter()
    resumed = folder is not None and folder.exists()  # the time before the stop is unknown
    models = fit_models(configs, fold.problem, folder)
    seconds = np.nan if resumed else (time.perf_counter() - started) / len(configs)
    return Trials.joined([_examine(model, fold, period, seconds, n) for n, model in enumerate(models) if model])


def _examine(model: Model, fold: Fold, period: Period, seconds: float, trial: int) -> Trials:
    prediction = model.predict(fold.dataset, fold.origins)
    cells = scored_cells(prediction, observations(prediction, fold.dataset.panel))
    overlap = math.ceil(model.encoder.horizon / period.stride)
    scores, held_out = score(cells, ["variable"], overlap), model.validation
    validation = (1 - held_out.set_index("variable")["skill"]) if len(held_out) else pd.Series(dtype=float)
    scores = scores.assign(
        validation_mae_ratio=scores["variable"].map(validation),
        train_seconds=seconds,
        windows_per_second=model.windows_trained / seconds or np.nan,
        horizon=model.encoder.horizon,
        inputs=", ".join(model.encoder.names),
    )
    first_lead = cells[cells["lead"] == 1]
    fullest = first_lead[first_lead["station"].isin(first_lead["station"].mode()[:1])]
    tables = (
        scores,
        score_groups(cells, period.static, overlap),
        model.history,
        model.gates,
        fullest[["station", "time", "variable", "forecast", "observed"]],
    )
    return Trials(*(table.assign(trial=trial) if len(table) else pd.DataFrame() for table in tables))
