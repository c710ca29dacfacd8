"""Ranks inputs for a target by comprehensive weight: the input's information times its correlation."""

from typing import Literal

import numpy as np
import pandas as pd

from wqjax.data import build_panel, find_variable, infer_grid
from wqjax.errors import InputError

Information = Literal["cv", "entropy"]


def variation(values: pd.DataFrame) -> pd.Series:
    """Each column's coefficient of variation."""
    return (values.std() / values.mean().abs()).replace(np.inf, np.nan).fillna(0)


def divergence(values: pd.DataFrame) -> pd.Series:
    """One minus each column's entropy, once it is min-max scaled and read as shares of its own sum."""
    scaled = (values - values.min()) / (values.max() - values.min())
    shares = scaled / scaled.sum()
    entropy = -(shares * np.log(shares.where(shares > 0))).sum(min_count=1) / np.log(values.count().clip(2))
    return pd.Series(1 - entropy).fillna(0)


def as_weights(information: pd.Series) -> pd.Series:
    return information / (information.sum() or 1)


def comprehensive_weights(weights: pd.Series, correlations: pd.DataFrame) -> pd.DataFrame:
    """A row for each target and a column for each input."""
    return correlations.abs().fillna(0).mul(weights, axis="columns")


def chosen_inputs(weights: pd.Series, threshold: float) -> list[str]:
    """From a target's row of comprehensive weights, heaviest first. Its own history always counts."""
    kept = weights[(weights >= threshold) | (weights.index == weights.name)]
    return list(kept.sort_values(ascending=False, kind="stable").index)


def rank_inputs(values: pd.DataFrame, information: Information = "cv", threshold: float = 0.01) -> pd.DataFrame:
    """A row for each target and input among the columns of `values`, which may have gaps."""
    weights = {"cv": as_weights(variation(values)), "entropy": as_weights(divergence(values))}
    correlations = values.corr(min_periods=3)
    tables = [
        pd.DataFrame(
            {
                "target": target,
                "input": values.columns,
                "cv_weight": weights["cv"],
                "entropy_weight": weights["entropy"],
                "pearson": correlations[target],
                "weight": row,
                "selected": values.columns.isin(chosen_inputs(row, threshold)),
            }
        ).sort_values("weight", ascending=False, kind="stable")
        for target, row in comprehensive_weights(weights[information], correlations).iterrows()
    ]
    return pd.concat(tables, ignore_index=True)


def rank_table(
    table: pd.DataFrame, target: str | None, information: Information, threshold: float, step: str | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ranking of a tidy table without its faults and extremes, and the part of it for `target`."""
    panel = build_panel(table, infer_grid(table, step))
    names = [variable.name for variable in panel.variables]
    if len(names) < 2:
        raise InputError(f"The data holds only {names[0]}, so there are no inputs to choose from.")
    sound = panel.without_extremes().values.reshape(-1, len(names))
    ranking = rank_inputs(pd.DataFrame(sound, columns=names, dtype=float), information, threshold)
    if target is None:
        return ranking, ranking
    return ranking, ranking[ranking["target"] == names[find_variable(panel.variables, target)]].reset_index(drop=True)
