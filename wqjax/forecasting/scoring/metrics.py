"""Scores of forecasts. A censored observation counts as a bound for every model alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from wqjax.features import gappy
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.forecasting.scoring.comparison import paired_skill
from wqjax.forecasting.scoring.simple import SIMPLE
from wqjax.models.losses import miss, pinball


def score(cells: pd.DataFrame, by: Sequence[str], overlap: int = 1) -> pd.DataFrame:
    """Scores for each group of `by`.

    Args:
        cells: Columns `origin, forecast, q0.1, q0.5, q0.9, observed, censored, persistence`, without gaps,
            and any of `simple_columns`.
        overlap: How many successive origins share a target.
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
    skill = paired_skill(error.abs(), naive.abs(), cells["origin"], codes, overlap)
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
        "skill": skill["skill"],
        "skill_low": skill["low"],
        "skill_high": skill["high"],
    }
    if any(name.startswith(SIMPLE) for name in cells.columns):
        scores |= _against_best_simple(cells, error.abs(), codes, overlap)
    return groups.size().reset_index(name="n").assign(**scores)


def score_intervals(counts: pd.DataFrame) -> pd.DataFrame:
    """The coverage of each variable's central intervals, from the `interval_counts` of any number of folds."""
    totals = counts.groupby(["variable", "nominal"], as_index=False).sum().query("n > 0")
    return totals.assign(coverage=totals["inside"] / totals["n"]).drop(columns="inside").reset_index(drop=True)


def _positive(values: pd.Series) -> pd.Series:
    return values.where(values > 1e-24)


def _against_best_simple(
    cells: pd.DataFrame, errors: pd.Series, group: np.ndarray, overlap: int
) -> dict[str, np.ndarray | pd.Series]:
    """Each group's best is picked in hindsight, in its favour. Where one lacks readings, persistence stands in."""
    names = ["persistence", *(name for name in cells.columns if name.startswith(SIMPLE))]
    observed, censored, last = (cells[name].to_numpy() for name in ("observed", "censored", "persistence"))
    best, theirs = np.zeros(group.max(initial=-1) + 1, int), np.zeros(len(cells))
    least = np.full(len(best), np.inf)
    for number, name in enumerate(names):
        misses = np.abs(miss(gappy.filled(cells[name].to_numpy(), last), observed, censored))
        # Where two differ only by rounding, the simpler one stays.
        better = (total := np.bincount(group, misses)) < least * (1 - 1e-4)
        best[better], least, theirs = number, np.where(better, total, least), np.where(better[group], misses, theirs)
    skill = paired_skill(errors, theirs, cells["origin"], group, overlap)
    return {
        "best_simple": pd.Series([names[each].removeprefix(SIMPLE) for each in best], dtype="str"),
        "best_simple_mae": np.bincount(group, theirs) / np.bincount(group),
        "skill_vs_best": skill["skill"],
        "skill_vs_best_low": skill["low"],
        "skill_vs_best_high": skill["high"],
    }
