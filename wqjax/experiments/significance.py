"""Paired tests between models, on the logarithm of the ratio of their mean absolute errors."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy.special import stdtr, stdtrit

from wqjax.forecasting.scoring.comparison import cosine_count

CONFIDENCE, FEWEST_STATIONS, TINY = 0.95, 3, 1e-30
COLUMNS = ["model", "against", "mae_ratio", "low", "high", "p_value"]


class Errors(NamedTuple):
    """A model's errors for each variable, of which all but `totals` are shares of their mean over seeds.

    Attributes:
        totals: NaN for a variable that the model does not forecast.
        waves: Each station's course over the origins, projected on the slowest cosines.
    """

    totals: Float[np.ndarray, "variable seed"]
    stations: Float[np.ndarray, "variable station"]
    waves: Float[np.ndarray, "variable cosine station"]

    @classmethod
    def of(cls, seeds: Sequence[pd.Series], axes: list[pd.Index], overlap: int) -> "Errors":
        origins, stations, variables = map(len, axes)
        summed, totals = np.zeros((variables, origins, stations)), []
        for losses in seeds:
            origin, station, variable = (
                axis.get_indexer(losses.index.get_level_values(str(axis.name))) for axis in axes
            )
            shared, errors = origin >= 0, losses.to_numpy(float)
            summed[variable[shared], origin[shared], station[shared]] += errors[shared]
            total = np.bincount(variable[shared], errors[shared], variables)
            totals.append(np.where(np.isin(np.arange(variables), variable[shared]), total.clip(TINY), np.nan))
        shares = summed / summed.sum(axis=(1, 2), keepdims=True).clip(TINY)
        numbers = np.arange(1, cosine_count(np.int64(origins), overlap) + 1)[:, None]
        cosines = np.sqrt(2) * np.cos(numbers * np.pi * (np.arange(origins) + 0.5) / origins)
        return cls(np.stack(totals, axis=1), shares.sum(axis=1), cosines @ shares)


def compare(losses: Mapping[str, Sequence[pd.Series]], overlap: int) -> pd.DataFrame:
    """A test for each pair of models, on the origins of all and the variables of both.

    Args:
        losses: For each model and seed, absolute errors by `origin`, `station` and `variable`.
        overlap: How many successive origins share a target.
    """
    indexes = [seeds[0].index for seeds in losses.values()]
    axes = [
        functools.reduce(join, (index.unique(name) for index in indexes)).sort_values()
        for name, join in (("origin", pd.Index.intersection), ("station", pd.Index.union), ("variable", pd.Index.union))
    ]
    errors = {name: Errors.of(seeds, axes, overlap) for name, seeds in losses.items()}
    return _table([(a, b, *_test(errors[a], errors[b])) for a, b in itertools.combinations(errors, 2)])


def compare_over_tasks(logs: pd.DataFrame) -> pd.DataFrame:
    """Student's paired test for each pair of columns, which hold log errors with a row for each task."""
    pairs = itertools.combinations(logs.columns, 2)
    return _table([(a, b, *mean_with_interval(logs[a] - logs[b])) for a, b in pairs])


def mean_with_interval(logs: pd.Series) -> tuple[float, float, float, float]:
    """Their geometric mean, its interval, and the p-value against a ratio of 1."""
    return _verdict(logs.mean(), [(logs.var() / len(logs), len(logs) - 1)])


def _test(ours: Errors, theirs: Errors) -> tuple[float, float, float, float]:
    """The variance has a part for time, one for stations and one for each model's seeds."""
    our_mean, their_mean = ours.totals.mean(axis=1), theirs.totals.mean(axis=1)
    both = np.maximum(our_mean, their_mean) > 2 * TINY
    if not both.any():
        return np.nan, np.nan, np.nan, np.nan
    effect = np.log(our_mean / their_mean)[both].mean()
    waves, by_station = (
        (a - b)[both].mean(axis=0) for a, b in ((ours.waves, theirs.waves), (ours.stations, theirs.stations))
    )
    cosines, stations = waves.shape
    if not cosines:
        return np.exp(effect), np.nan, np.nan, np.nan
    # Stations err together, so time's part comes from their sum.
    parts = [(np.mean(waves.sum(axis=1) ** 2), cosines)]
    if stations >= FEWEST_STATIONS:  # what lasts at a station, beyond what its own ups and downs explain
        parts.append((max(stations * (by_station.var(ddof=1) - waves.var(axis=1, ddof=1).mean()), 0), stations - 1))
    for each in (ours, theirs):
        if (seeds := each.totals.shape[1]) > 1:
            parts.append((np.log(each.totals[both]).mean(axis=0).var(ddof=1) / seeds, seeds - 1))
    return _verdict(effect, parts)


def _verdict(effect: float, parts: list[tuple[float, int]]) -> tuple[float, float, float, float]:
    """From variances with their degrees of freedom, which combine as in Welch's test."""
    variances, freedoms = np.array(parts, float).T
    variances = variances.clip(TINY)
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / np.where(freedoms > 0, freedoms, np.nan))
    error = np.sqrt(variances.sum())
    reach = np.minimum(stdtrit(freedom, (1 + CONFIDENCE) / 2) * error, -np.log(TINY))
    return np.exp(effect), np.exp(effect - reach), np.exp(effect + reach), 2 * stdtr(freedom, -abs(effect) / error)


def _table(rows: list[tuple]) -> pd.DataFrame:
    """`p_holm` allows for the number of pairs, by Holm's method."""
    table = pd.DataFrame(rows, columns=COLUMNS)
    ascending = table["p_value"].astype(float).dropna().sort_values()
    return table.assign(p_holm=(ascending * np.arange(len(ascending), 0, -1)).cummax().clip(upper=1))
