"""Predicted distributions of the index, and their calibration on held-out samples."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

LEVELS = np.linspace(0, 1, 201)


@dataclass(frozen=True)
class Histograms:
    """A distribution for each sample: even within a bin, and moved along by `shift`."""

    shares: Float[np.ndarray, "sample bin"]
    edges: Float[np.ndarray, " edge"]
    shift: Float[np.ndarray, " sample"]

    def below(self, values: Float[np.ndarray, " sample"] | float) -> Float[np.ndarray, " sample"]:
        covered = ((values - self.shift)[:, None] - self.edges[:-1]) / np.diff(self.edges)
        return (self.shares * covered.clip(0, 1)).sum(axis=1)

    def quantile(self, levels: Float[np.ndarray, " sample"]) -> Float[np.ndarray, " sample"]:
        before = self.shares.cumsum(axis=1) - self.shares
        filled = (levels[:, None] - before) / np.maximum(self.shares, 1e-12)
        return self.edges[0] + filled.clip(0, 1) @ np.diff(self.edges) + self.shift


def fit_calibration(ranks: Float[np.ndarray, " sample"]) -> Float[np.ndarray, " level"]:
    """For each of `LEVELS`, the histograms' level under which that share of held-out samples fell.

    `ranks` are `Histograms.below` at the true values. The ends stay at 0 and 1, so nothing is ruled out.
    """
    return np.quantile(np.concatenate([[0, 1], ranks.clip(0, 1)]), LEVELS)
