"""Monitoring data with a test period: the arena of forecasting trials."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wqjax.data.observations import without_depth
from wqjax.data.provenance import Provenance
from wqjax.data.quality import unconfirmed_extremes
from wqjax.errors import InputError
from wqjax.experiments import answers
from wqjax.experiments.config import TrialConfig, code_digests, flat
from wqjax.experiments.fairness import ignored
from wqjax.experiments.outcomes import Answer, Judge
from wqjax.experiments.peers import PEERS, Series
from wqjax.experiments.shelf import digest
from wqjax.experiments.truth import Truth
from wqjax.forecasting.backtesting import Fold
from wqjax.forecasting.encoding import panel_for
from wqjax.forecasting.model import Problem
from wqjax.forecasting.static import facts_of
from wqjax.forecasting.training.fitting import without_rates
from wqjax.text import some_of

STATION = "station"
# The data's digest stands for these files.
PATHS = {"inputs.static", "inputs.upstream"}


@dataclass(frozen=True, eq=False)
class Period:
    """What a trial learns from and is tested on.

    Attributes:
        key: A digest of `table` and `static`.
        reading: What the user said about the files, which a saved model keeps.
        as_read: Score against the readings as they are, without the quality checks.
        hold_out: `STATION`, or the column of `static` whose groups are held out in turn.
        held_out: The stations of each fold.
        forecasts: Forecasts made elsewhere, with a digest of them.
    """

    key: str
    table: pd.DataFrame
    static: pd.DataFrame
    reading: dict[str, Any]
    data: Provenance
    test_from: pd.Timestamp
    stride: int
    as_read: bool = False
    hold_out: str | None = None
    held_out: tuple[tuple[str, ...], ...] = ()
    forecasts: tuple[str, pd.DataFrame] | None = None

    @property
    def past(self) -> pd.DataFrame:
        return self.table[self.table["time"] < self.test_from]

    @functools.cached_property
    def trained_on(self) -> Provenance:
        return replace(self.data, last=self.past["time"].max())

    def ending(self, end: pd.Timestamp, test_from: pd.Timestamp) -> "Period":
        """Without the rows from `end` on."""
        table = self.table[self.table["time"] < end]
        data = replace(self.data, last=table["time"].max())
        return replace(self, key=f"{self.key} before {end}", table=table, data=data, test_from=test_from)

    def holding_out(self, column: str, folds: int) -> "Period":
        """Groups are dealt to the folds in the order of their names. A station's depths stay together."""
        stations = pd.Index(sorted(self.table["station"].unique()))
        if column != STATION and column not in self.static:
            known = ", ".join([STATION, *map(str, self.static.columns)])
            raise InputError(f"hold_out: there is no {column!r}. Use one of {known}, or add it to inputs.static.")
        if column == STATION:
            groups = pd.Series(stations.map(without_depth), stations)
        else:
            groups = facts_of(self.static, stations)[column].reindex(stations).replace("", None)
        if len(lacking := stations[groups.isna()]):
            raise InputError(f"hold_out: inputs.static gives no {column} for {some_of(list(lacking), 5)}. Add it.")
        if groups.nunique() < 2:
            raise InputError(f"hold_out: the data has only one {column}, which leaves nothing to train on.")
        fold = pd.factorize(groups, sort=True)[0] % folds
        return replace(self, hold_out=column, held_out=tuple(tuple(stations[fold == n]) for n in np.unique(fold)))

    def fold(self, config: TrialConfig) -> Fold:
        """With every station. A held-out group's name is no input, as no fold would have met it."""
        static = self.static.drop(columns=[self.hold_out], errors="ignore")
        return Fold.of(self.table, static, config if config.is_ours else _plain(config), self.test_from, self.stride)

    def folds(self, config: TrialConfig) -> list[Fold]:
        """`fold`, then one for each of `held_out`, which learns nothing from those stations, not even its scaling."""
        folds = [whole := self.fold(config)]
        static, split = whole.problem.static, whole.problem.training.split
        panel = panel_for(self.table, config, self.past) if self.held_out else whole.dataset.panel
        for stations in self.held_out:
            others = panel.of_stations(~np.isin(panel.stations, stations))
            problem = Problem.on(others.until(whole.origins[0]), static, config)
            # Folds that validate from the same step can train as one batch.
            if len((training := replace(problem.training, split=split)).validation_rows) and training.train_count:
                problem = replace(problem, training=training)
            folds.append(Fold(problem, problem.encoder.encode(panel, static), whole.origins))
        return folds

    def truth(self, config: TrialConfig) -> Truth:
        plain = _plain(config, {"inputs.remove_faults": not self.as_read})
        fold = self.fold(plain)
        return Truth.of(fold, self.static, math.ceil(fold.problem.encoder.horizon / self.stride))

    def define(self, config: TrialConfig) -> dict[str, Any]:
        unread = ignored(config) | PATHS
        settings = {key: value for key, value in flat(config).items() if key not in unread}
        return settings | {
            "data": self.key,
            "reading": self.reading,
            "test_from": self.test_from.isoformat(),
            "stride": self.stride,
            "as_read": self.as_read,
            "hold_out": self.hold_out and [self.hold_out, digest(self.held_out)],
            "forecasts": self.forecasts and self.forecasts[0],
            "code": code_digests(settings),
        }

    def batch_of(self, config: TrialConfig) -> str:
        return without_rates(config).model_dump_json()

    def fit(self, configs: Sequence[TrialConfig], checkpoints: Path | None) -> Sequence[Callable[[], Answer] | None]:
        if self.forecasts:
            return [functools.partial(Answer, self.forecasts[1])]
        if configs[0].is_ours:
            return answers.of_ours(configs, self.folds(configs[0]), self.held_out, self.reading, checkpoints)
        fold = self.fold(configs[0])
        panel, past, tasks = fold.dataset.panel, fold.problem.dataset.panel.without_extremes(), fold.dataset.targets
        values = panel.without(unconfirmed_extremes(panel.flags)).of_variables(tasks).values
        series = Series(values, panel.times, panel.grid.seconds, fold.problem.encoder.horizon)
        return [
            answers.of_peer(PEERS[each.model], each, fold, series, past.of_variables(tasks), self.held_out)
            for each in configs
        ]

    def judge(self, config: TrialConfig) -> Judge:
        return self.truth(config).judge


def _plain(config: TrialConfig, *changes: dict[str, Any]) -> TrialConfig:
    """Persistence for the same variables and leads, which is the cheapest way to lay the data out."""
    inputs = config.inputs.model_dump(include={"past", "future", "remove_faults"})
    task = config.model_dump(include={"horizon", "step", "targets"})
    return TrialConfig.resolve(task, {"model": "persistence", "inputs": inputs}, *changes)
