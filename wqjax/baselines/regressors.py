"""The scikit-learn and XGBoost models, with the settings that validation chooses among."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import joblib

from wqjax.errors import InputError
from wqjax.storage.regressors import import_xgboost

Parameters = dict[str, Any]


@dataclass(frozen=True)
class Regressor:
    """A kind of model.

    Attributes:
        build: From a seed, and whether to aim for the median where it can.
        most_rows: It trains on a random sample of this many rows where there are more.
    """

    build: Callable[[int, bool], Any]
    candidates: tuple[Parameters, ...]
    most_rows: int
    standardised: bool = True


def _ridge(seed: int, median: bool) -> Any:
    from sklearn.linear_model import Ridge

    return Ridge()


def _svr(seed: int, median: bool) -> Any:
    from sklearn.svm import SVR

    return SVR()


def _mlp(seed: int, median: bool) -> Any:
    from sklearn.neural_network import MLPRegressor

    return MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=30 if median else 200, random_state=seed)


def _forest(seed: int, median: bool) -> Any:
    from sklearn.ensemble import RandomForestRegressor

    features = "sqrt" if median else 1 / 3
    return RandomForestRegressor(100, max_features=features, n_jobs=joblib.cpu_count(), random_state=seed)


def _xgboost(seed: int, median: bool) -> Any:
    loss: Parameters = {"objective": "reg:quantileerror", "quantile_alpha": 0.5, "min_child_weight": 20}
    sampling = {"subsample": 0.8, "colsample_bytree": 0.5, "max_bin": 64, "random_state": seed}
    return import_xgboost().XGBRegressor(n_estimators=400, learning_rate=0.06, **sampling, **(loss if median else {}))


REGRESSORS = {
    "ridge": Regressor(_ridge, tuple({"alpha": 10.0**power} for power in range(-1, 6)), 200_000),
    "svr": Regressor(_svr, ({"C": 0.3}, {"C": 1.0}, {"C": 3.0}), 5_000),
    "sklearn-mlp": Regressor(_mlp, ({"alpha": 0.3}, {"alpha": 3.0}), 30_000),
    "random-forest": Regressor(_forest, ({"min_samples_leaf": 5}, {"min_samples_leaf": 25}), 30_000, False),
    "xgboost": Regressor(_xgboost, ({"max_depth": 3}, {"max_depth": 6}), 200_000, False),
}


def check_settings(name: str, settings: Parameters) -> None:
    if unknown := set(settings) - set(REGRESSORS[name].build(0, True).get_params()):
        raise InputError(f"unknown config key 'baseline.{min(unknown)}': {name} has no such setting")
