"""Whether one forecast is clearly better than another on the same observations."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

CONFIDENCE = 0.9
# A cosine has to be slow beside the overlap, or it misses part of the variance.
MOST_COSINES, ORIGINS_PER_COSINE = 30, 4


def cosine_count(origins: Any, overlap: int) -> Any:
    """How many of the slowest cosines give the variance of a sum over that many origins; 0 if they are too few."""
    count = np.minimum(0.4 * origins ** (2 / 3), origins / (ORIGINS_PER_COSINE * overlap))
    return count.astype(int).clip(1, MOST_COSINES) * (origins > 3 * overlap)


def paired_skill(errors: Any, reference: Any, origin: Any, group: Any = None, overlap: int = 1) -> pd.DataFrame:
    """`skill`, one minus the ratio of the summed losses, and its 90% interval from `low` to `high`, for each group.

    All stations and leads of an origin count as one observation, since they err together. Successive origins do too,
    so the variance comes from the slowest cosines of the origins' differences, and the interval from Student's t with
    a degree of freedom for each (the equal-weighted cosine estimator). It is NaN where the origins are too few.

    Args:
        errors, reference: The two forecasts' losses, such as absolute errors, for the same cells and without gaps.
        origin: Each cell's origin.
        group: Each cell's group, numbered from 0. By default there is one.
        overlap: How many successive origins share a target: the horizon over the stride, rounded up.
    """
    position, origins = pd.factorize(np.asarray(origin), sort=True)
    group = np.zeros(len(position), int) if group is None else np.asarray(group)
    pair, pairs = pd.factorize(group * len(origins) + position, sort=True)
    ours, theirs = (np.bincount(pair, np.asarray(each, float)) for each in (errors, reference))
    group = pairs // max(len(origins), 1)
    count, total = np.bincount(group), np.bincount(group, theirs)
    total = np.where(total > 1e-24, total, np.nan)
    ratio = np.bincount(group, ours) / total

    differences = ours - ratio[group] * theirs
    angle = np.pi * (np.arange(len(group)) - (np.cumsum(count) - count)[group] + 0.5) / count[group]
    cosines = cosine_count(count, overlap)
    power = np.zeros(len(count))
    for number in range(1, cosines.max(initial=0) + 1):
        power += (number <= cosines) * 2 * np.bincount(group, differences * np.cos(number * angle)) ** 2
    freedom = np.where(cosines > 0, cosines, np.nan)
    reach = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(power / freedom) / total
    return pd.DataFrame({"skill": 1 - ratio, "low": 1 - ratio - reach, "high": np.minimum(1 - ratio + reach, 1)})
