"""Checks an experiment against its data, then runs it."""

import functools
import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wqjax.data import describe_variables, find_variable
from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.experiments.config import Entry, ExperimentConfig, Layer
from wqjax.experiments.trials import Bench, Period, Trials, batches_of
from wqjax.forecasting.backtesting import parse_time, time_before_last
from wqjax.forecasting.static import read_static
from wqjax.reading import read_observations
from wqjax.storage.run_folder import fingerprint

log = logging.getLogger("wqjax")


@dataclass(frozen=True, eq=False)
class Plan:
    """`tables` is all the data that the experiment reads, from `files`.

    For each of `steps`, `sources` describes its data, and `reaches` has its horizons, each with its time step.
    """

    steps: list[tuple[str, Entry, Period]]
    tables: list[pd.DataFrame]
    files: list[str | None]
    sources: list[Provenance]
    reaches: list[list[tuple[int, str]]]

    @classmethod
    def of(cls, config: ExperimentConfig, data: Any = None) -> "Plan":
        tables: list[pd.DataFrame] = []
        inputs: list[str | None] = []

        @functools.cache
        def read(
            files: tuple[str, ...], reading: str | None, static: str | None
        ) -> tuple[str, pd.DataFrame, pd.DataFrame, Provenance]:
            if data is None and not files:
                raise InputError("The experiment has no data. Add data=FILE to the command, or `data:` to the config.")
            observations = read_observations(list(files) if data is None else data, reading=reading)
            table, facts = observations.table, read_static(static)
            inputs.extend([*observations.reading_log.inputs, static])
            tables.extend([table, facts.reset_index()])
            return fingerprint(*tables[-2:]), table, facts, Provenance.of(observations)

        steps, sources, reaches = [], [], []
        for study, entry in config.entries():
            digest, table, facts, source = read(entry.data, entry.reading, entry.inputs.static)
            cut = parse_time(entry.test_from) if entry.test_from else time_before_last(table, entry.test_share)
            period = Period(f"{digest} {cut} {entry.stride}", table, facts, cut, entry.stride)
            configs = [entry.config_at(point) for point in entry.points()]
            reach = []
            for batch in batches_of(configs):  # refuses what cannot run, before anything is written
                problem = period.fold(configs[batch[0]]).problem
                problem.check(configs[batch[0]], len(batch) * entry.seeds)
                reach.append((problem.encoder.horizon, problem.encoder.grid.step))
            steps.append((study, entry, period))
            sources.append(source)
            reaches.append(reach)
        return cls(steps, tables, inputs, sources, reaches)

    def carry_out(self, folder: Path | None) -> Trials:
        bench, parts = Bench(folder), []
        for number, (study, entry, period) in enumerate(self.steps, 1):
            name = entry.name or entry.model
            log.info("[%d/%d] %s", number, len(self.steps), f"{study}: {name}" if study else name)
            points = entry.points()
            if entry.folds and len(points) > 1:
                points = [_best_on_folds(bench, entry, period)]
            trials = [(point, seed) for point in points for seed in range(entry.seeds)]
            configs = [entry.config_at(*trial) for trial in trials]
            settings, seeds = [_described(point) for point, _ in trials], [each.seed for each in configs]
            labels = pd.DataFrame({"study": study, "model": name, "settings": settings, "seed": seeds})
            found = bench.run(period, configs, labels)
            parts.append(replace(found, scores=_with_published(found.scores, labels, entry, period)))
        return Trials.joined(parts)


def _best_on_folds(bench: Bench, entry: Entry, period: Period) -> Layer:
    """The point with the least mean log RMSE over growing folds, all of which end before the test period."""
    past, points = period.table[period.table["time"] < period.test_from], entry.points()
    cuts = [time_before_last(past, share) for share in np.arange(entry.folds, 0, -1) / (entry.folds + 1)]
    configs, labels = (
        [entry.config_at(point) for point in points],
        pd.DataFrame({"point": range(len(points))}),
    )
    # Tuning is training, so no extreme reading may decide it.
    unusable = period.fold(configs[0]).dataset.panel.suspects.query("treatment != 'kept'")
    readings, extremes = (pd.MultiIndex.from_frame(each[["station", "time", "variable"]]) for each in (past, unusable))
    past = past[~readings.isin(extremes)]
    errors = np.zeros(len(points))
    for cut, end in zip(cuts, [*cuts[1:], period.test_from], strict=True):
        fold = replace(period, key=f"{period.key} {cut} {end}", table=past[past["time"] < end], test_from=cut)
        scores = bench.run(fold, configs, labels).scores.reindex(columns=["point", "rmse"])
        by_point = np.log(scores["rmse"].clip(1e-30)).groupby(scores["point"]).mean()
        errors += by_point.reindex(labels["point"], fill_value=np.inf).to_numpy()
    return points[int(errors.argmin())]


def _described(point: Layer) -> str:
    return " ".join(f"{key}={value}" for key, value in point.items())


def _with_published(scores: pd.DataFrame, labels: pd.DataFrame, entry: Entry, period: Period) -> pd.DataFrame:
    """Also gives each trial that diverged a row, without scores."""
    scores = labels.merge(scores, how="left") if len(scores) else labels.assign(variable=None)
    variables = describe_variables(period.table) if entry.published else ()
    figures = {variables[find_variable(variables, name)].name: each for name, each in entry.published.items()}
    return scores.join(pd.DataFrame(figures).T.add_prefix("published_"), on="variable") if figures else scores
