"""Backtests: fit on the past, forecast from later origins, and score against what happened."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.engine.memory import require_memory
from wqjax.errors import InputError
from wqjax.features.timeline import reporting
from wqjax.forecasting.config import Count, ForecastConfig
from wqjax.forecasting.encoding import Dataset, panel_for
from wqjax.forecasting.forecaster import checkpoints_of, fit_model
from wqjax.forecasting.model import Model, Problem
from wqjax.forecasting.outlook import Part, forecast_table, tell_suspects
from wqjax.forecasting.results import Results
from wqjax.forecasting.scoring.evaluation import interval_counts, observations, scored_cells
from wqjax.forecasting.scoring.metrics import score, score_intervals
from wqjax.forecasting.scoring.warnings import warning_cells, warning_tables
from wqjax.forecasting.static import facts_of, group_columns
from wqjax.forecasting.steps import split_to_fit
from wqjax.forecasting.warning.limits import Limit, absent_stations, limit_table
from wqjax.settings import Settings
from wqjax.text import some_of, time_text

log = logging.getLogger("wqjax")

USUAL_TEST_SHARE = 0.2
BYTES_PER_FORECAST = 600  # with its tables and scores


class Schedule(Settings):
    """Steps between origins, and between fits."""

    stride: Count = 1
    refit_every: Count | None = None


class NothingToTestError(InputError):
    """No whole horizon with a reporting station follows the start of the test."""


@dataclass(frozen=True, eq=False)
class Fold:
    """What is learned from rows before a cut-off, the whole data as that model sees it, and its origins there."""

    problem: Problem
    dataset: Dataset
    origins: Int[np.ndarray, " origin"]

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        static: pd.DataFrame,
        config: ForecastConfig,
        test_from: pd.Timestamp,
        stride: int,
    ) -> "Fold":
        panel = panel_for(table, config, _before(table, test_from))
        start = int(panel.times.searchsorted(test_from)) - 1
        if start < 0:
            raise InputError(
                f"Too little history: no step ends before {time_text(test_from)}. Give a later --test-from."
            )
        problem = Problem.on(panel.until(start), static, config)
        dataset = problem.encoder.encode(panel, static)
        origins = np.arange(start, dataset.last_step + 1 - problem.encoder.horizon, stride)
        if not len(origins):
            raise NothingToTestError(
                f"Fewer than {problem.encoder.horizon} steps follow {time_text(test_from)}. "
                "Give an earlier --test-from or a shorter --horizon."
            )
        count = (
            int(reporting(np.any(dataset.present, axis=2))[origins].sum())
            * problem.encoder.tasks
            * problem.encoder.horizon
        )
        if not count:
            raise NothingToTestError(
                "No station is reporting at any origin. Give another --test-from or a smaller --stride."
            )
        cure = "Give a larger --stride, a shorter --horizon or a later --test-from."
        require_memory(BYTES_PER_FORECAST * count, f"A backtest of {count:,} forecasts", cure)
        return cls(problem, dataset, origins)


def first_folds(
    table: pd.DataFrame, static: pd.DataFrame, config: ForecastConfig, test_from: pd.Timestamp | None, stride: int
) -> list[Fold]:
    """A fold for each time step that has something to test. Without `test_from`, the last fifth of each tests."""
    folds, refusals = [], []
    for rows, settings in split_to_fit(table, config, table if test_from is None else _before(table, test_from)):
        cut = test_from or time_before_last(rows, USUAL_TEST_SHARE)
        try:
            folds.append(fold := Fold.of(rows, static, settings, cut, stride))
        except NothingToTestError as refusal:
            refusals.append((rows, refusal))
            continue
        step = fold.problem.encoder.grid.step
        log.info("Testing from %s, at %d origins, in steps of %s.", time_text(cut), len(fold.origins), step)
        if late := sorted(set(rows["variable"].unique()) - set(rows["variable"][rows["time"] < cut].unique())):
            log.info("Left out, with no reading before %s: %s", time_text(cut), ", ".join(late))
    if not folds:
        raise refusals[0][1]
    for rows, reason in refusals:
        names = (some_of(sorted(rows[column].unique()), 8) for column in ("variable", "station"))
        log.warning("Not tested: %s at %s. %s", *names, reason)
    return folds


def _before(table: pd.DataFrame, test_from: pd.Timestamp) -> pd.DataFrame:
    if (first := table["time"].min()) >= test_from:
        raise InputError(
            f"--test-from {time_text(test_from)} is outside the data. Give a time after {time_text(first)}."
        )
    if (last := table["time"].max()) < test_from:
        raise NothingToTestError(
            f"--test-from {time_text(test_from)} is outside the data. Give a time up to {time_text(last)}."
        )
    return table[table["time"] < test_from]


def parse_time(given: Any) -> pd.Timestamp:
    """ISO 8601 alone, since 01/02/2024 could be either month. An offset is dropped, as it is from the data."""
    try:
        return pd.Timestamp(pd.to_datetime(str(given), format="ISO8601")).tz_localize(None)
    except ValueError:
        raise InputError(f"{given!r} is not a time. Write it as 2024-01-31 or 2024-01-31T08:00.") from None


def time_before_last(table: pd.DataFrame, share: float) -> pd.Timestamp:
    """The time at which the last `share` of the distinct times begins."""
    times = np.sort(table["time"].unique())
    return pd.Timestamp(times[min(round(len(times) * (1 - share)), len(times) - 1)])


def run_backtest(
    folds: list[Fold], limits: Sequence[Limit], schedule: Schedule, folder: Path | None
) -> tuple[list[Part], Results]:
    """The last model of each time step, with its data, and the results of all."""
    steps = [fold.problem.encoder.grid.step for fold in folds]
    parts, results = [], []
    for fold, checkpoints in zip(folds, checkpoints_of(folder, steps), strict=True):
        model, found = _run_fold(fold, limits, schedule, checkpoints)
        parts.append(Part(model, fold.dataset))
        results.append(found)
    joined = Results.joined(results, steps)
    tell_suspects(joined.suspects)
    stations = sorted({station for fold in folds for station in fold.dataset.panel.stations})
    if absent := absent_stations(limits, stations):
        log.warning("The data has no station %s, so limits there test nothing.", some_of(absent, 8))
    return parts, replace(joined, station_limits=limit_table(limits, stations))


def _run_fold(fold: Fold, limits: Sequence[Limit], schedule: Schedule, folder: Path | None) -> tuple[Model, Results]:
    """With `refit_every`, a new model is fitted at the first origin of each span of that many steps."""
    problem, dataset, tables, histories = fold.problem, fold.dataset, [], []
    spans = (fold.origins - fold.origins[0]) // (schedule.refit_every or len(dataset.panel.times))
    for number, span in enumerate(np.unique(spans)):
        origins = fold.origins[spans == span]
        if number:  # later fits keep the first one's step, variables and scaling, so that their forecasts line up
            problem = Problem.on(dataset.panel.until(origins[0]), problem.static, problem.config, problem.encoder)
        model = fit_model(problem, folder / f"fold-{number}" if folder else None, with_importance=span == spans[-1])
        prediction = model.predict(dataset, origins)
        observed = observations(prediction, dataset.panel)
        tables.append(
            (
                forecast_table(prediction, model.config.quantiles, limits, observed=observed.values),
                scored_cells(prediction, observed, dataset.panel),
                warning_cells(prediction, observed, limits, problem.dataset.panel),
                interval_counts(prediction, observed),
            )
        )
        histories.append(model.history.assign(fold=number) if schedule.refit_every else model.history)
    forecasts, cells, warnings, intervals = (pd.concat(each, ignore_index=True) for each in zip(*tables, strict=True))
    overlap = math.ceil(problem.encoder.horizon / schedule.stride)
    return model, Results.of(
        forecasts,
        model,
        dataset,
        history=pd.concat(histories, ignore_index=True),
        metrics=score(cells, ["variable"], overlap),
        metrics_by_lead=score(cells, ["variable", "lead"], overlap),
        metrics_by_station=score(cells, ["variable", "station"], overlap),
        metrics_by_group=score_groups(cells, problem.static, overlap),
        intervals=score_intervals(intervals),
        **warning_tables(warnings),
    )


def score_groups(cells: pd.DataFrame, static: pd.DataFrame, overlap: int) -> pd.DataFrame:
    facts = facts_of(static, cells["station"].unique())
    grouped = [cells.assign(grouping=name, group=cells["station"].map(facts[name])) for name in group_columns(static)]
    if not grouped:
        return pd.DataFrame()
    together = pd.concat(grouped, ignore_index=True)
    return score(together[together["group"].fillna("") != ""], ["variable", "grouping", "group"], overlap)
