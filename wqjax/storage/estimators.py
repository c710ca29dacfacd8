"""Fitted scikit-learn and XGBoost models on disk, in formats that hold data and no code."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wqjax.errors import InputError
from wqjax.storage.files import atomic

XGBOOST_SUFFIX, SKLEARN_SUFFIX = ".ubj", ".skops"
# What our models hold beyond the types that skops trusts by itself.
TRUSTED_TYPES = [
    "numpy.dtype",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.tree._tree.Tree",
]
LEAF = -1


def save_estimator(estimator: Any, stem: Path) -> Path:
    """Write an `XGBRegressor` as `stem.ubj`, or a scikit-learn model or pipeline as `stem.skops`."""
    boosted = type(estimator).__module__.startswith("xgboost")
    path = _with_suffix(stem, XGBOOST_SUFFIX if boosted else SKLEARN_SUFFIX)
    with atomic(path) as draft:
        if boosted:
            estimator.save_model(draft)
        else:
            import zipfile

            import skops.io

            skops.io.dump(estimator, draft, compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    _with_suffix(stem, SKLEARN_SUFFIX if boosted else XGBOOST_SUFFIX).unlink(missing_ok=True)
    return path


def load_estimator(stem: Path) -> Any:
    """The model that `save_estimator` wrote at `stem`."""
    boosted = _with_suffix(stem, XGBOOST_SUFFIX).exists()
    path = _with_suffix(stem, XGBOOST_SUFFIX if boosted else SKLEARN_SUFFIX)
    try:
        return _load_xgboost(path) if boosted else _load_sklearn(path)
    except (InputError, ImportError):
        raise
    except Exception as error:  # damage surfaces as whatever its parser raises
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is missing, damaged or holds something other than a model ({cause}). Fit the model again."
        ) from error


def _with_suffix(stem: Path, suffix: str) -> Path:
    return stem.with_name(stem.name + suffix)


def _load_xgboost(path: Path) -> Any:
    from xgboost import XGBRegressor

    model = XGBRegressor()
    model.load_model(path)
    return model


def _load_sklearn(path: Path) -> Any:
    import skops.io
    from sklearn.exceptions import InconsistentVersionWarning

    try:
        with warnings.catch_warnings(action="error", category=InconsistentVersionWarning):
            model = skops.io.load(path, trusted=TRUSTED_TYPES)
    except InconsistentVersionWarning as mismatch:
        saved_by = mismatch.original_sklearn_version
        raise InputError(
            f"{path} was saved by scikit-learn {saved_by}, and {mismatch.current_sklearn_version} may "
            f"misread it. Fit the model again, or install scikit-learn=={saved_by}."
        ) from None
    for part in _parts(model):
        if hasattr(part, "tree_"):
            _check_tree(part.tree_, part.n_features_in_)
    return model


def _parts(model: Any) -> Iterator[Any]:
    """Every estimator in a model. Ensembles trust their members to read as many features as they do."""
    from sklearn.base import BaseEstimator

    if isinstance(model, list | tuple):
        for item in model:
            yield from _parts(item)
    elif isinstance(model, BaseEstimator):
        if any(each.n_features_in_ != model.n_features_in_ for each in getattr(model, "estimators_", [])):
            raise ValueError("the members of an ensemble read other features than it does")
        yield model
        yield from _parts(list(vars(model).values()))


def _check_tree(tree: Any, features: int) -> None:
    """scikit-learn follows a tree's indices unchecked, so a bad one would crash the process or never end."""
    if not 0 < tree.node_count <= tree.capacity:
        raise ValueError("a tree has a wrong number of nodes")
    forks = np.flatnonzero(tree.children_left != LEAF)
    children, read = np.stack([tree.children_left[forks], tree.children_right[forks]]), tree.feature[forks]
    if ((children <= forks) | (children >= tree.node_count) | (read < 0) | (read >= features)).any():
        raise ValueError("a tree points outside itself")
