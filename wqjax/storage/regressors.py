"""Fitted scikit-learn models as plain arrays, which outlive its version, and XGBoost's in its own lasting format."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from wqjax.errors import InputError
from wqjax.storage import forests

Rows = Float[np.ndarray, "row feature"]
# Its `kind`, which is a key of `_STEPS`, and that function's arguments.
Step = dict[str, Any]
KERNEL_CELLS = 2**20


@dataclass(frozen=True, eq=False)
class PlainModel:
    """Steps that each feed the next, with the attributes and methods of a scikit-learn model."""

    n_features_in_: int
    steps: list[Step]
    classes_: Int[np.ndarray, " label"] | None = None

    def predict(self, rows: Rows) -> np.ndarray:
        outputs = self._apply(rows)
        return outputs[:, 0] if self.classes_ is None else self.classes_[outputs.argmax(axis=1)]

    def predict_proba(self, rows: Rows) -> Float[np.ndarray, "row label"]:
        return self._apply(rows)

    def _apply(self, rows: Rows) -> Float[np.ndarray, "row output"]:
        if rows.shape[1] != self.n_features_in_:
            raise ValueError(f"the model reads {self.n_features_in_} features, not {rows.shape[1]}")
        for step in self.steps:
            rows = _STEPS[step["kind"]](rows, **{name: value for name, value in step.items() if name != "kind"})
        return rows


def import_xgboost() -> ModuleType:
    try:
        import xgboost
    except ImportError as error:
        raise InputError(f"This model needs XGBoost ({error}). Install it with: pip install xgboost") from error
    except (ValueError, OSError) as error:  # XGBoostError, a ValueError, when its compiled library does not load
        raise InputError(
            "XGBoost is installed but cannot start, most often for lack of OpenMP. Install that with "
            f"`brew install libomp` on macOS, or as libgomp on Linux. XGBoost says: {' '.join(str(error).split())}"
        ) from error
    return xgboost


def portable(model: Any) -> Any:
    """A fitted model in the form in which it is stored, so that it predicts alike before and after saving."""
    if isinstance(model, PlainModel) or hasattr(model, "get_booster"):
        return model
    parts = [part for _, part in model.steps] if type(model).__name__ == "Pipeline" else [model]
    steps = [step for part in parts for step in _steps_of(part)]
    return PlainModel(int(parts[0].n_features_in_), steps, getattr(parts[-1], "classes_", None))


def regressor_to_dict(model: Any) -> dict[str, Any]:
    if isinstance(model := portable(model), PlainModel):
        return {"features": model.n_features_in_, "steps": model.steps, "classes": model.classes_}
    return {"xgboost": np.frombuffer(model.get_booster().save_raw("ubj"), np.uint8)}


def regressor_from_dict(stored: dict[str, Any]) -> Any:
    if "xgboost" in stored:
        model = import_xgboost().XGBRegressor()
        model.load_model(bytearray(stored["xgboost"]))
        return model
    for step in stored["steps"]:
        if step["kind"] == "forest":
            forests.check(stored["features"], **step["trees"])
    return PlainModel(stored["features"], stored["steps"], stored["classes"])


def _steps_of(model: Any) -> list[Step]:
    """Goes by the name of the class, so that it also serves the attributes that `skops_files` reads."""
    match type(model).__name__:
        case "SimpleImputer":
            return [{"kind": "fill", "values": model.statistics_}]
        case "StandardScaler":
            return [{"kind": "standardise", "mean": model.mean_, "scale": model.scale_}]
        case "DummyRegressor":
            return [_dense_step(np.zeros((model.n_features_in_, 1)), model.constant_)]
        case "Ridge":
            return [_dense_step(model.coef_[:, None], model.intercept_)]
        case "MLPRegressor":
            activations = [model.activation] * (len(model.coefs_) - 1) + [model.out_activation_]
            return list(map(_dense_step, model.coefs_, model.intercepts_, activations))
        case "SVR":
            kernel = {
                "kernel": model.kernel,
                "gamma": float(model._gamma),
                "degree": model.degree,
                "coef0": model.coef0,
            }
            fitted = {"support": model.support_vectors_, "weights": model.dual_coef_.T, "bias": model.intercept_}
            return [{"kind": "kernel", **kernel, **fitted}]
        case "DecisionTreeRegressor" | "RandomForestRegressor" | "RandomForestClassifier":
            trees = [each.tree_ for each in getattr(model, "estimators_", [model])]
            return [{"kind": "forest", "trees": forests.join(trees, shares=hasattr(model, "classes_"))}]
        case "AdaBoostRegressor":
            trees = [each.tree_ for each in model.estimators_]
            return [{"kind": "forest", "trees": forests.join(trees), "votes": model.estimator_weights_[: len(trees)]}]
    raise ValueError(f"a {type(model).__name__} is not a model that wqjax fits")


def _dense_step(weights: Float[np.ndarray, "feature output"], bias: Any, activation: str = "identity") -> Step:
    return {"kind": "dense", "weights": weights, "bias": np.ravel(bias), "activation": activation}


def _fill(rows: Rows, values: Float[np.ndarray, " feature"]) -> Rows:
    return np.where(np.isnan(rows), values, rows)


def _dense(rows: Rows, weights: Float[np.ndarray, "feature output"], bias: np.ndarray, activation: str) -> Rows:
    return _ACTIVATIONS[activation](rows @ weights + bias)


def _kernel(rows: Rows, support: Rows, weights: np.ndarray, bias: np.ndarray, **kernel: Any) -> Rows:
    blocks = np.array_split(rows.astype(np.float64), len(rows) * len(support) // KERNEL_CELLS + 1)
    return np.concatenate([_similarity(block, support, **kernel) @ weights for block in blocks]) + bias


def _similarity(rows: Rows, support: Rows, kernel: str, gamma: float, degree: int, coef0: float) -> Rows:
    products = rows @ support.T
    if kernel == "rbf":
        return np.exp(-gamma * ((rows**2).sum(axis=1)[:, None] - 2 * products + (support**2).sum(axis=1)))
    if kernel == "poly":
        return (gamma * products + coef0) ** degree
    return np.tanh(gamma * products + coef0) if kernel == "sigmoid" else products


_ACTIVATIONS: dict[str, Callable[[Rows], Rows]] = {
    "identity": lambda values: values,
    "relu": lambda values: np.maximum(values, 0),
    "tanh": np.tanh,
    "logistic": lambda values: (1 + np.tanh(values / 2)) / 2,
    "exp": np.exp,
}
_STEPS: dict[str, Callable[..., Rows]] = {
    "fill": _fill,
    "standardise": lambda rows, mean, scale: (rows - mean.astype(rows.dtype)) / scale.astype(rows.dtype),
    "dense": _dense,
    "kernel": _kernel,
    "forest": forests.predict,
}
