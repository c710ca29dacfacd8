"""Predicted distributions of the index, and their calibration on held-out samples."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

LEVELS = np.linspace(0, 1, 201)
# The least step between neighbours in a calibration table, and the least as a share of the distance to 0 or 1.
# Both are well above float32's rounding of a histogram.
LEAST_STEP, LEAST_RELATIVE_STEP = 1e-6, 1e-3


@dataclass(frozen=True)
class Histograms:
    """A distribution for each sample: even within a bin, and moved along by `shift`."""

    shares: Float[np.ndarray, "sample bin"]
    edges: Float[np.ndarray, " edge"]
    shift: Float[np.ndarray, " sample"]

    def below(self, values: Float[np.ndarray, " sample"] | float) -> Float[np.ndarray, " sample"]:
        covered = ((values - self.shift)[:, None] - self.edges[:-1]) / np.diff(self.edges)
        # Float32 shares sum to one only roughly, and the error would count as mass in the upper tail.
        return (self.shares * covered.clip(0, 1)).sum(axis=1) / self.shares.sum(axis=1)

    def quantile(self, levels: Float[np.ndarray, " sample"]) -> Float[np.ndarray, " sample"]:
        before = self.shares.cumsum(axis=1) - self.shares
        filled = (levels[:, None] - before) / np.maximum(self.shares, 1e-12)
        return self.edges[0] + filled.clip(0, 1) @ np.diff(self.edges) + self.shift


def fit_calibration(ranks: Float[np.ndarray, " sample"]) -> Float[np.ndarray, " level"]:
    """For each of `LEVELS`, the histograms' level under which that share of held-out samples fell.

    `ranks` are `Histograms.below` at the true values. The table rises from 0 to 1, so nothing is ruled out.
    """
    table = np.quantile(np.concatenate([[0, 1], ranks.clip(0, 1)]), LEVELS)
    return np.maximum(table, LEAST_STEP * np.arange(len(LEVELS)))


def calibrated(ranks: Float[np.ndarray, "*shape"], table: Float[np.ndarray, " level"]) -> Float[np.ndarray, "*shape"]:
    """The share of held-out samples below each of `ranks`: the inverse of a calibration table.

    Samples beyond a histogram's range tie in the table, and its inverse would jump there with rounding.
    Tied entries are therefore spread out below the last of them.
    """
    least_rise = np.maximum(LEAST_STEP, LEAST_RELATIVE_STEP * table * (1 - table)).cumsum()
    rising = np.minimum.accumulate((table - least_rise)[::-1])[::-1] + least_rise
    return np.interp(ranks, rising, LEVELS)
