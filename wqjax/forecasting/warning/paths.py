"""How a forecast's leads err together, as a Gaussian copula, and what follows for the whole horizon.

An error has a lasting part, which is a Markov chain over the leads, and a part that is new at each lead. Between
leads i < j the correlation is `lasting * (i / j) ** growth * memory ** (j - i)`; a random walk has 1, 0.5 and 1.
"""

import itertools
from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int
from scipy.special import ndtri

from wqjax.features import gappy

Dependence = Float[np.ndarray, "3"]

USUAL_DEPENDENCE = np.array([0.8, 0.3, 0.98])
CANDIDATES = (
    (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.92, 0.95, 0.98, 1),
    (0, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7),
    (0.5, 0.65, 0.8, 0.87, 0.92, 0.96, 0.98, 0.99, 0.997, 1),
)
# The usual dependence counts for this many forecasts that share no target.
USUAL_EVIDENCE = 10
FITTED_LEADS = 12
PATHS = 2_048


def fit_dependence(levels: Float[np.ndarray, "example lead"]) -> Dependence:
    """From the level of each observation in its forecast distribution, which is NaN at gaps."""
    horizon = levels.shape[1]
    if horizon == 1:
        return USUAL_DEPENDENCE
    starts = np.linspace(0, horizon - 2, FITTED_LEADS).astype(int)
    leads = np.union1d(starts, starts + 1)
    scores = ndtri(levels[:, leads].clip(0.005, 0.995))
    present, scores = 1.0 * ~np.isnan(scores), gappy.filled(scores)
    first, second = np.triu_indices(len(leads), 1)
    squares = scores.T**2 @ present
    seen = (scores.T @ scores / np.sqrt(squares * squares.T).clip(1e-12))[first, second]
    evidence = (present.T @ present)[first, second] / horizon
    earlier, later = leads[first] + 1, leads[second] + 1
    usual = _correlation(USUAL_DEPENDENCE, earlier, later)
    wanted = seen + (usual - seen) * USUAL_EVIDENCE / (USUAL_EVIDENCE + evidence)

    candidates = np.array(list(itertools.product(*CANDIDATES)))
    fitted = _correlation(candidates.T[..., None], earlier, later)
    misfits = np.arctanh(fitted.clip(max=0.995)) - np.arctanh(wanted.clip(0, 0.995))
    # Neighbouring leads decide how many separate chances a horizon holds.
    return np.asarray(candidates[(misfits**2 / (later - earlier)).sum(axis=1).argmin()])


def chance_of_any(
    below: Float[np.ndarray, "example lead"], above: Float[np.ndarray, "example lead"], dependence: Dependence
) -> Float[np.ndarray, " example"]:
    """The share of paths that at some lead are among the lowest share `below` or the highest share `above`."""
    broken = np.zeros((len(below), PATHS // 64), np.uint64)  # a bit for each path
    for lead, order in enumerate(_orders(tuple(dependence), below.shape[1])):
        bits = np.zeros((PATHS + 1, PATHS // 64), np.uint64)
        bits[np.arange(1, PATHS + 1), order // 64] = np.uint64(1) << (order % 64).astype(np.uint64)
        lowest = np.bitwise_or.accumulate(bits)  # row n holds the n lowest paths
        low, high = (np.rint(PATHS * each[:, lead]).astype(int) for each in (below, above))
        broken |= lowest[low] | ~lowest[PATHS - high]
    return np.asarray(np.bitwise_count(broken).sum(axis=1) / PATHS)


def path_levels(dependence: Dependence, horizon: int) -> Float[np.ndarray, "lead path"]:
    """Each path's quantile level at each lead."""
    return (_orders(tuple(dependence), horizon).argsort(axis=1) + 0.5) / PATHS


def _correlation(dependence: np.ndarray, earlier: np.ndarray | int, later: np.ndarray | int) -> np.ndarray:
    lasting, growth, memory = dependence
    return np.asarray(lasting * (earlier / later) ** growth * memory ** (later - earlier))


@lru_cache(maxsize=16)
def _orders(dependence: tuple[float, ...], horizon: int) -> Int[np.ndarray, "lead path"]:
    """Fixed paths, from the lowest to the highest at each lead. Only their ranks count, so each lead is exact."""
    lasting, *chain = dependence
    half = np.random.default_rng(0).standard_normal((horizon, 2, PATHS // 2))
    walk, fresh = np.concatenate([half, -half], axis=-1).swapaxes(0, 1)
    for lead in range(1, horizon):
        kept = _correlation(np.array([1, *chain]), lead, lead + 1)
        walk[lead] = kept * walk[lead - 1] + np.sqrt(1 - kept**2) * walk[lead]
    return np.asarray(np.sqrt(lasting) * walk + np.sqrt(1 - lasting) * fresh).argsort(axis=1).astype(np.int16)
