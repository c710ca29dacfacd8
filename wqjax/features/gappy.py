"""Statistics over the last axis that skip NaN. NumPy's own `nanmedian` loops in Python, and warns on gaps."""

import numpy as np
from jaxtyping import Float, Int


def count(values: Float[np.ndarray, "*lead n"]) -> Float[np.ndarray, "*lead"]:
    return _total((values == values).astype(np.float32))


def total(values: Float[np.ndarray, "*lead n"]) -> Float[np.ndarray, "*lead"]:
    return _total(filled(values))


def mean(values: Float[np.ndarray, "*lead n"]) -> Float[np.ndarray, "*lead"]:
    """NaN where there are no values."""
    counts = count(values)
    return total(values) / np.where(counts > 0, counts, np.nan)


def quantiles(values: Float[np.ndarray, "*lead n"], *levels: float) -> Float[np.ndarray, "*lead level"]:
    """The midpoint of the two values around each level; NaN where there are none."""
    ordered = np.sort(values, axis=-1)
    positions = np.maximum(count(values) - 1, 0)[..., None] * np.array(levels)
    below, above = (np.take_along_axis(ordered, end(positions).astype(int), -1) for end in (np.floor, np.ceil))
    return (below + above) / 2


def median(values: Float[np.ndarray, "*lead n"]) -> Float[np.ndarray, "*lead"]:
    return quantiles(values, 0.5)[..., 0]


def filled(values: Float[np.ndarray, "*shape"], filler: float | np.ndarray = 0.0) -> Float[np.ndarray, "*shape"]:
    return np.where(values == values, values, filler)


def latest_step(present: np.ndarray) -> Int[np.ndarray, "time *series"]:
    """For each step on the first axis, the last step up to it that is present; -1 before the first."""
    steps = np.arange(len(present), dtype=np.int32).reshape(-1, *[1] * (present.ndim - 1))
    return np.maximum.accumulate(np.where(present, steps, np.int32(-1)), axis=0)


def held(values: Float[np.ndarray, "time *series"]) -> Float[np.ndarray, "time *series"]:
    """The last value up to each step on the first axis; NaN before the first."""
    return np.take_along_axis(values, latest_step(values == values).clip(0), axis=0)


def decayed(terms: np.ndarray, memory: float) -> Float[np.ndarray, "*series time"]:
    """The sum up to each step of terms that fade by `memory` a step. The terms have no gaps.

    SciPy's `lfilter` does this, but importing it takes longer than a small job's features.
    """
    steps, piece = terms.shape[-1], 64
    padded = np.zeros((*terms.shape[:-1], -(-steps // piece), piece), np.float32)
    padded.reshape(*terms.shape[:-1], padded.shape[-2] * piece)[..., :steps] = terms
    fading = np.float32(memory) ** np.arange(piece, dtype=np.float32)
    sums = np.cumsum(padded / fading, axis=-1)
    carried = np.zeros((*sums.shape[:-1], 1), np.float32)
    for number in range(1, sums.shape[-2]):
        carried[..., number, 0] = (sums[..., number - 1, -1] + carried[..., number - 1, 0]) * memory**piece
    return ((sums + carried) * fading).reshape(*terms.shape[:-1], sums.shape[-2] * piece)[..., :steps]


def _total(values: Float[np.ndarray, "*lead n"]) -> Float[np.ndarray, "*lead"]:
    return np.asarray(np.einsum("...i->...", values))  # several times faster than `sum` on a short axis
