"""Scores of forecasts and warnings. A censored observation counts as a bound for every model alike."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wqjax.features import gappy
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.forecasting.warning.doubts import ALARM
from wqjax.models.losses import miss, pinball

RESAMPLES = 1_000
CONFIDENCE = 0.9


def score(cells: pd.DataFrame, by: Sequence[str], overlap: int = 1) -> pd.DataFrame:
    """Scores for each group of `by`.

    Args:
        cells: Columns `origin, forecast, q0.1, q0.5, q0.9, observed, censored, persistence`, without gaps.
        overlap: How many successive origins share a target; the bootstrap's blocks are at least this long.
    """
    observed, censored = cells["observed"], cells["censored"]
    error, naive = (miss(cells[name], observed, censored) for name in ("forecast", "persistence"))
    misses = {level: miss(cells[f"q{level}"], observed, censored) for level in USUAL_QUANTILES}
    groups = cells.groupby(list(by), sort=True)
    codes = groups.ngroup().to_numpy()

    def mean(terms: pd.Series) -> pd.Series:
        return terms.groupby(codes).mean()

    # Within its bound, the forecast itself is as good an account of the observation as any.
    forecast, truth = cells["forecast"], cells["forecast"] + error
    forecast_anomaly, anomaly = (each - each.groupby(codes).transform("mean") for each in (forecast, truth))
    variance, forecast_variance = (_positive(mean(each**2)) for each in (anomaly, forecast_anomaly))
    correlation = mean(anomaly * forecast_anomaly) / np.sqrt(variance * forecast_variance)
    bias = mean(forecast) / mean(truth).where(lambda level: level != 0)
    kge_terms = (correlation, np.sqrt(forecast_variance / variance), bias)
    mse, mae, naive_mae = mean(error**2), mean(error.abs()), mean(naive.abs())
    low, high = _skill_interval(error.abs(), naive.abs(), codes, cells["origin"], overlap)
    scores = {
        "mae": mae,
        "rmse": np.sqrt(mse),
        "mse": mse,
        "mape": mean((error / observed.where(observed != 0)).abs()),
        "r2": correlation**2,
        "nse": 1 - mse / variance,
        "kge": 1 - np.sqrt(sum((term - 1) ** 2 for term in kge_terms)),
        "pinball": sum(mean(pinball(e, q)) for q, e in misses.items()) / len(misses),
        "coverage_80": mean((misses[0.1] >= 0) & (misses[0.9] <= 0)),
        "persistence_mae": naive_mae,
        "persistence_rmse": np.sqrt(mean(naive**2)),
        "skill": 1 - mae / _positive(naive_mae),
        "skill_low": low,
        "skill_high": high,
    }
    return groups.size().reset_index(name="n").assign(**scores)


def score_intervals(counts: pd.DataFrame) -> pd.DataFrame:
    """The coverage of each variable's central intervals, from the `interval_counts` of any number of folds."""
    totals = counts.groupby(["variable", "nominal"], as_index=False).sum().query("n > 0")
    return totals.assign(coverage=totals["inside"] / totals["n"]).drop(columns="inside").reset_index(drop=True)


def score_warnings(cells: pd.DataFrame) -> pd.DataFrame:
    """For each variable, the columns `model`, `persistence` and `climatology` as chances of the column `breach`.

    Where the model's chance is unknown it raises no alarm, and no source's Brier score counts that cell.
    """
    cells = cells.assign(unscored=cells["model"].isna())
    long = cells.melt(["variable", "breach", "unscored"], ["model", "persistence", "climatology"], "source", "chance")
    breach, alarm = long["breach"], long["chance"] >= ALARM
    terms = long.assign(
        brier=((long["chance"] - breach) ** 2).mask(long["unscored"]),
        unknown=long["chance"].isna(),
        hits=alarm & breach,
        misses=~alarm & breach,
        false_alarms=alarm & ~breach,
    )
    counts = {name: (name, "sum") for name in ("hits", "misses", "false_alarms", "unknown")}
    groups = terms.groupby(["variable", "source"], sort=False)
    table = groups.agg(n=("breach", "size"), breaches=("breach", "sum"), brier=("brier", "mean"), **counts)
    return table.reset_index().sort_values("variable", kind="stable", ignore_index=True)


def _positive(values: pd.Series) -> pd.Series:
    return values.where(values > 1e-24)


def _skill_interval(
    errors: pd.Series, naive: pd.Series, group: np.ndarray, origin: pd.Series, overlap: int
) -> tuple[np.ndarray, np.ndarray]:
    """A circular block bootstrap over origins, which keeps all stations and leads of an origin together."""
    position, origins = pd.factorize(origin, sort=True)
    count, groups = len(origins), int(group.max(initial=-1)) + 1
    length = max(overlap, round(count ** (1 / 3)))
    if count < 2 * length:
        return np.full(groups, np.nan), np.full(groups, np.nan)
    starts = np.random.default_rng(0).integers(count, size=(RESAMPLES, math.ceil(count / length), 1))
    draws = np.stack([np.bincount(drawn.ravel() % count, minlength=count) for drawn in starts + np.arange(length)])
    cell = position * groups + group
    ours, theirs = (draws @ np.bincount(cell, each, count * groups).reshape(count, groups) for each in (errors, naive))
    skills = 1 - ours / np.where(theirs > 0, theirs, np.nan)
    low, high = gappy.quantiles(skills.T, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2).T
    return low, high
