"""Inputs on a scale that suits concentrations: logarithmic above the usual floor, linear through zero."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

FLOOR_QUANTILE = 0.05
MAX_DEVIATIONS = 6.0


class Scaling(NamedTuple):
    """Values beyond the training range count as its ends: a network's guess out there is arbitrary."""

    lowest: Float[np.ndarray, " input"]
    highest: Float[np.ndarray, " input"]
    floor: Float[np.ndarray, " input"]
    centre: Float[np.ndarray, " input"]
    spread: Float[np.ndarray, " input"]

    @classmethod
    def fit(cls, inputs: Float[np.ndarray, "sample input"]) -> "Scaling":
        return cls(*np.array([_fit_column(column[~np.isnan(column)]) for column in inputs.T]).T)

    def standardise(self, inputs: Float[np.ndarray, "sample input"]) -> Float[np.ndarray, "sample input"]:
        scaled = (np.arcsinh(inputs.clip(self.lowest, self.highest) / self.floor) - self.centre) / self.spread
        return scaled.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS).astype(np.float32)


def _fit_column(values: Float[np.ndarray, " sample"]) -> list[float]:
    """A constant column gets a NaN scale, so that the model treats it as missing."""
    if len(np.unique(values)) < 2:
        return [np.nan] * len(Scaling._fields)
    floor = np.quantile(abs(values[values != 0]), FLOOR_QUANTILE)
    logs = np.arcsinh(values / floor)
    return [values.min(), values.max(), floor, logs.mean(), logs.std()]
