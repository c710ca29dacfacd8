"""Which samples a model learns from and which ones judge it."""

from datetime import datetime
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int, Shaped

from wqjax.errors import InputError
from wqjax.indices.samples import VISIT

SplitName = Literal["random", "time", "station"]

# The "model" that every split is also scored with, to show what the others gain.
MEAN_BASELINE = "training-mean"
TEST_EVERY = 5
MIN_TRAINING_SAMPLES = 20
# Folds by time hold out whole years; a record of fewer years than this is cut into this many periods.
MIN_PERIODS = 12


class Split(NamedTuple):
    train: Int[np.ndarray, " _train"]
    test: Int[np.ndarray, " _test"]


def default_split(keys: pd.DataFrame) -> SplitName:
    """Unseen stations are the hardest test; with too few of them, later times."""
    return "station" if keys["station"].nunique() >= TEST_EVERY else "time"


def split_samples(keys: pd.DataFrame, name: SplitName, *, test_from: datetime | None = None, seed: int = 0) -> Split:
    """Hold out a fifth: of the visits at random, the latest of them, or every fifth station by name."""
    if name == "time":
        start = keys["time"].quantile(1 - 1 / TEST_EVERY, interpolation="higher")
        held = (keys["time"] >= (start if test_from is None else test_from)).to_numpy()
    else:
        groups = group_samples(keys, name)
        if name == "random":
            groups = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        held = groups % TEST_EVERY == 0
    if not held.any() or (~held).sum() < MIN_TRAINING_SAMPLES:
        raise InputError(
            f"The split by {name} leaves {(~held).sum():,} samples to learn from and {held.sum():,} to "
            f"test on, of {keys['station'].nunique():,} stations from {keys['time'].min():%Y-%m-%d} to "
            f"{keys['time'].max():%Y-%m-%d}. It needs {MIN_TRAINING_SAMPLES} and 1: "
            "give more samples, or another --split or --test-from."
        )
    return Split(np.flatnonzero(~held), np.flatnonzero(held))


def group_samples(keys: pd.DataFrame, name: SplitName) -> Int[np.ndarray, " sample"]:
    """Numbers for the groups that belong in one fold: a station, a year or a visit's replicates."""
    if name == "time":
        years, distinct = pd.factorize(keys["time"].dt.year, sort=True)
        periods = (keys["time"].rank(method="min").to_numpy(int) - 1) * MIN_PERIODS // len(keys)
        return years if len(distinct) >= MIN_PERIODS else periods
    columns = ["station"] if name == "station" else VISIT
    return keys.astype({"station": str}).groupby(columns).ngroup().to_numpy()


def make_folds(groups: Shaped[np.ndarray, " sample"], count: int, seed: int) -> list[Split]:
    """Folds that keep groups whole, or folds of single samples where there are fewer groups than folds."""
    from sklearn.model_selection import GroupKFold

    if len(np.unique(groups)) < count:
        groups = np.arange(len(groups))
    folds = GroupKFold(count, shuffle=True, random_state=seed)
    return [Split(*fold) for fold in folds.split(groups, groups=groups)]
