"""Backtests: fit on the past, forecast from later origins, and score against what happened."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.engine.memory import require_memory
from wqjax.errors import InputError
from wqjax.features.examples import reporting
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.forecaster import fit_model
from wqjax.forecasting.model import Model, Problem
from wqjax.forecasting.outlook import forecast_table, tell_suspects
from wqjax.forecasting.results import Results
from wqjax.forecasting.scoring.evaluation import interval_counts, observed, scored_cells, warning_cells
from wqjax.forecasting.scoring.metrics import score, score_intervals, score_warnings
from wqjax.forecasting.static import facts_of, group_columns
from wqjax.text import time_text

USUAL_TEST_SHARE = 0.2
BYTES_PER_FORECAST = 500  # with its tables and scores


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
        first, last = table["time"].min(), table["time"].max()
        if not first < test_from <= last:
            span = f"between {time_text(first)} and {time_text(last)}"
            raise InputError(f"--test-from {time_text(test_from)} is outside the data. Give a time {span}.")
        past = table[table["time"] < test_from]
        problem = Problem.of(past, static, config)
        grid = problem.encoder.grid
        origin = grid.times_at(grid.index_of([test_from]) - 1)[0]
        if past["time"].max() > origin:  # those rows belong to the first step that is forecast
            problem = Problem.of(past[past["time"] <= origin], static, config)
        dataset = problem.encoder.encode(table, static)
        start = int(dataset.panel.times.searchsorted(test_from)) - 1
        origins = np.arange(start, dataset.last_step + 1 - problem.encoder.horizon, stride)
        if not len(origins):
            raise InputError(
                f"Fewer than {problem.encoder.horizon} steps follow {time_text(test_from)}. "
                "Give an earlier --test-from or a shorter --horizon."
            )
        count = (
            int(reporting(np.any(dataset.present, axis=2))[origins].sum())
            * problem.encoder.tasks
            * problem.encoder.horizon
        )
        if not count:
            raise InputError("No station is reporting at any origin. Give another --test-from or a smaller --stride.")
        cure = "Give a larger --stride, a shorter --horizon or a later --test-from."
        require_memory(BYTES_PER_FORECAST * count, f"A backtest of {count:,} forecasts", cure)
        return cls(problem, dataset, origins)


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
    table: pd.DataFrame,
    config: ForecastConfig,
    first: Fold,
    stride: int,
    refit_every: int | None,
    folder: Path | None,
) -> tuple[Model, Fold, Results]:
    """With `refit_every`, a new model is fitted at the first origin of each span of that many steps.

    Returns the last model, its fold, and the results of all folds.
    """
    spans = (first.origins - first.origins[0]) // (refit_every or len(first.dataset.panel.times))
    times, fold, parts, histories = first.dataset.panel.times, first, [], []
    # Later folds keep the first one's step and variables, so that their forecasts line up.
    encoder = first.problem.encoder
    for number, span in enumerate(np.unique(spans)):
        origins = first.origins[spans == span]
        if number:
            past = table[table["time"] <= times[origins[0]]]
            fold = replace(first, problem=Problem.of(past, first.problem.static, config, encoder))
        fold = replace(fold, origins=origins)
        checkpoints = folder / f"fold-{number}" if folder else None
        model = fit_model(config, fold.problem, checkpoints, with_importance=span == spans[-1])
        parts.append(_forecast_fold(model, fold))
        histories.append(model.history.assign(fold=number) if refit_every else model.history)
    tell_suspects(first.dataset)
    forecasts, cells, warnings, intervals = (pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True))
    overlap = math.ceil(encoder.horizon / stride)
    results = Results.of(
        forecasts,
        model,
        first.dataset,
        history=pd.concat(histories, ignore_index=True),
        metrics=score(cells, ["variable"], overlap),
        metrics_by_lead=score(cells, ["variable", "lead"], overlap),
        metrics_by_station=score(cells, ["variable", "station"], overlap),
        metrics_by_group=score_groups(cells, first.problem.static, overlap),
        intervals=score_intervals(intervals),
        warning_scores=score_warnings(warnings) if len(warnings) else warnings,
    )
    return model, fold, results


def _forecast_fold(model: Model, fold: Fold) -> tuple[pd.DataFrame, ...]:
    """The forecasts, the cells to score, the cells to score warnings on, and the counts inside intervals."""
    dataset, limits = fold.dataset, model.limits
    prediction = model.predict(dataset, fold.origins)
    return (
        forecast_table(prediction, model, observed=observed(prediction, dataset)),
        scored_cells(prediction, dataset),
        warning_cells(prediction, dataset, limits, int(fold.origins[0]) + 1) if limits else pd.DataFrame(),
        interval_counts(prediction, dataset),
    )


def score_groups(cells: pd.DataFrame, static: pd.DataFrame, overlap: int) -> pd.DataFrame:
    facts = facts_of(static, cells["station"].unique())
    grouped = [cells.assign(grouping=name, group=cells["station"].map(facts[name])) for name in group_columns(static)]
    if not grouped:
        return pd.DataFrame()
    together = pd.concat(grouped, ignore_index=True)
    return score(together[together["group"].fillna("") != ""], ["variable", "grouping", "group"], overlap)
