"""Decision trees as flat arrays of nodes, walked with NumPy. A leaf is a node that is its own child."""

from collections.abc import Sequence
from typing import Any

import joblib
import numpy as np
from jaxtyping import Float, Int

# So many walks, each of one row down one tree, advance together and still fit in the processor's cache.
WALKS_AT_ONCE = 2**15
MOST_LEAVES = 2**22
# Walks that have reached their leaves are set aside after this many levels.
LEVELS_AT_ONCE = 4


def join(trees: Sequence[Any], shares: bool = False) -> dict[str, np.ndarray]:
    """The nodes of scikit-learn's trees, end to end. With `shares`, each node's values sum to one."""
    sizes = [len(tree.feature) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    left, right, feature, exact, value = (
        np.concatenate([getattr(tree, name) for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    leaf = left < 0
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    children[leaf] = np.flatnonzero(leaf)[:, None]
    # Rows are float32, so a threshold rounded down to float32 parts them as the exact one does.
    threshold = exact.astype(np.float32)
    threshold = np.where(threshold > exact, np.nextafter(threshold, -np.inf), threshold)
    return {
        "roots": roots,
        "children": children.astype(np.int32),
        "feature": np.where(leaf, 0, feature).astype(np.int32),
        "threshold": threshold,
        "value": value[:, 0] / value.sum(axis=2) if shares else value[:, 0],
    }


def check(features: int, roots: np.ndarray, children: np.ndarray, feature: np.ndarray, **others: np.ndarray) -> None:
    """Refuse nodes along which a walk would leave the arrays or never end."""
    own = np.arange(len(children))[:, None]
    onward = (children == own).all(axis=1) | ((children > own) & (children < len(children))).all(axis=1)
    same_sizes = all(len(each) == len(children) for each in (feature, *others.values()))
    if not (same_sizes and (onward & (feature >= 0) & (feature < features)).all() and np.isin(roots, own).all()):
        raise ValueError("a tree points outside itself")


def predict(
    rows: Float[np.ndarray, "row feature"],
    trees: dict[str, np.ndarray],
    votes: Float[np.ndarray, " tree"] | None = None,
) -> Float[np.ndarray, "row output"]:
    """The mean of the trees' values, or with `votes` their weighted median, as in AdaBoost."""

    def combined(block: np.ndarray) -> np.ndarray:
        groups = np.array_split(roots, min(len(roots), len(roots) * len(block) // WALKS_AT_ONCE + 1))
        values = (trees["value"].take(_leaves(block, group, trees), axis=0) for group in groups)
        if votes is None:
            return np.sum([each.sum(axis=0) for each in values], axis=0) / len(roots)
        return np.quantile(np.concatenate(list(values)), 0.5, axis=0, weights=votes, method="inverted_cdf")

    roots, rows = trees["roots"], np.ascontiguousarray(rows, np.float32)
    walks = len(rows) * len(roots)
    threads = min(joblib.cpu_count(), walks // (4 * WALKS_AT_ONCE) + 1)
    blocks = np.array_split(rows, max(threads, walks // MOST_LEAVES, len(rows) // WALKS_AT_ONCE))
    return np.concatenate(joblib.Parallel(threads, backend="threading")(map(joblib.delayed(combined), blocks)))


def _leaves(
    rows: Float[np.ndarray, "row feature"], roots: Int[np.ndarray, " tree"], trees: dict[str, np.ndarray]
) -> Int[np.ndarray, "tree row"]:
    cells, children = rows.ravel(), trees["children"].ravel()
    leaves = node = np.repeat(roots, len(rows))
    row_start = np.tile(np.arange(len(rows)) * rows.shape[1], len(roots))
    walking = np.arange(len(node))
    while len(node):
        for _ in range(LEVELS_AT_ONCE):
            goes_right = cells.take(row_start + trees["feature"].take(node)) > trees["threshold"].take(node)
            node = children.take(2 * node + goes_right).astype(np.intp)
        leaves[walking] = node
        onward = np.flatnonzero(children.take(2 * node) != node)
        node, row_start, walking = node.take(onward), row_start.take(onward), walking.take(onward)
    return leaves.reshape(len(roots), len(rows))
