"""Sorts series by how often they are sampled, so that each is forecast at a step that suits it."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.data.grid import infer_grid, nearest_usual_step

RECENT_GAPS, FEWEST_GAPS = 60, 4
# Series share a step with those that are sampled up to this much more, or less, often.
FINER, COARSER = 2.1, 3.5


def usual_gaps(table: pd.DataFrame, variables: Collection[str]) -> pd.Series:
    """By station and variable, the median seconds between the latest readings; NaN where they are too few."""
    stations, times, gaps = pd.Categorical(table["station"]), table["time"].to_numpy(), {}
    for name in variables:
        rows = np.flatnonzero(table["variable"] == name)
        station = stations.codes[rows]
        last = np.flatnonzero(np.diff(station, append=-1))
        latest = (last[:, None] - np.arange(RECENT_GAPS, -1, -1)).clip(np.append(0, last + 1)[:-1, None])
        seconds = pd.DataFrame(np.diff(times[rows[latest]]) / np.timedelta64(1, "s")).replace(0, np.nan)
        medians = seconds.median(axis=1).where(seconds.count(axis=1) >= FEWEST_GAPS)
        gaps[name] = medians.set_axis(stations.categories[station[last]])
    return pd.concat(gaps, names=["variable", "station"]).swaplevel()


def common_rates(gaps: pd.Series) -> dict[float, set[str]]:
    """The gap at the heart of each group of series, and the group's variables. The largest group comes first."""
    rates, left = {}, gaps.dropna()
    while len(left):
        gap = float(left.mode().iloc[0])
        alike = left.between(gap / FINER, gap * COARSER, inclusive="neither")
        rates[gap], left = set(left[alike].index.get_level_values("variable")), left[~alike]
    return rates


def step_for(table: pd.DataFrame, gap: float) -> str | None:
    """The step for series whose usual gap is `gap`, if a spell of dense readings would make their own too short."""
    return nearest_usual_step(gap) if infer_grid(table).seconds * COARSER < gap else None


def nearest_rates(
    table: pd.DataFrame, gaps: pd.Series, rates: Mapping[float, Collection[str]]
) -> Int[np.ndarray, " row"]:
    """For each row, the position of the rate nearest to its series' gap, among those that have its variable.

    A series of unknown gap takes the first of them. A row is -1 if none has its variable.
    """
    stations, variables = pd.Categorical(table["station"]), pd.Categorical(table["variable"])
    by_series = gaps.unstack().reindex(index=stations.categories, columns=variables.categories).to_numpy(float)
    offered = np.array([variables.categories.isin(list(names)) for names in rates.values()]).T
    distances = np.where(offered, np.nan_to_num(np.abs(np.log(by_series[..., None] / list(rates)))), np.inf)
    nearest = np.where(offered.any(axis=1), distances.argmin(axis=-1), -1).astype(np.int8)
    return nearest[stations.codes, variables.codes]


def split_by_rate(table: pd.DataFrame, gaps: pd.Series, rates: Mapping[float, Collection[str]]) -> list[pd.DataFrame]:
    """A table for each rate. Variables that no rate has, such as covariates, go wherever their station does."""
    if len(rates) < 2:
        return [table]
    nearest, parts = nearest_rates(table, gaps, rates), []
    for own in (nearest == number for number in range(len(rates))):
        parts.append(table[own | ((nearest < 0) & table["station"].isin(table["station"][own].unique()))])
    return parts
