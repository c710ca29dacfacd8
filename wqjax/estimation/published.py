"""The scikit-learn models of Wong et al. (2022), which states no settings for them, and XGBoost."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int
from sklearn.ensemble import AdaBoostRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from wqjax.indices import doe
from wqjax.storage.regressors import import_xgboost

SMOTE_NEIGHBOURS = 5


def make_regressor(name: str, seed: int) -> Any:
    """A model with scikit-learn's defaults, on standardised inputs whose gaps hold the training median."""
    if name == "xgboost":
        return import_xgboost().XGBRegressor(
            n_estimators=800,
            learning_rate=0.03,
            max_depth=8,
            min_child_weight=5,
            subsample=0.8,
            colsample_bynode=0.3,
            random_state=seed,
        )
    models = {
        "random-forest": RandomForestRegressor(random_state=seed, n_jobs=-1),
        "adaboost": AdaBoostRegressor(random_state=seed),
        "decision-tree": DecisionTreeRegressor(random_state=seed),
        "svr": SVR(),
        "mlp": MLPRegressor(random_state=seed),
    }
    return make_pipeline(*_preparation(), models[name])


def fit_classifier(
    name: str, inputs: Float[np.ndarray, "sample input"], classes: Int[np.ndarray, " sample"], seed: int
) -> tuple[Pipeline, str]:
    """A forest over the classes, and a note of anything that its oversampling could not do."""
    preparation = _preparation()
    prepared = make_pipeline(*preparation).fit_transform(inputs)
    notes: list[str] = []
    if name != "plain-forest":
        prepared, classes, notes = oversample(prepared, classes, name == "kmeans-smote-forest", seed)
    forest = RandomForestClassifier(random_state=seed, n_jobs=-1).fit(prepared, classes)
    return make_pipeline(*preparation, forest), "; ".join(notes)


def oversample(
    inputs: Float[np.ndarray, "sample input"], classes: Int[np.ndarray, " sample"], clustered: bool, seed: int
) -> tuple[Float[np.ndarray, "more input"], Int[np.ndarray, " more"], list[str]]:
    """Oversample each class to the size of the largest, one at a time, so that a failure affects only that class."""
    from imblearn.over_sampling import SMOTE, KMeansSMOTE

    present, counts = np.unique(classes, return_counts=True)
    grown, notes = [(inputs, classes)], ["only one class, so no oversampling"] * (len(present) == 1)
    for position, count in zip(present, counts, strict=True):
        name = f"class {doe.CLASSES[position]}"
        if count == counts.max():
            continue
        if count == 1:
            notes.append(f"{name} has one sample and is not oversampled")
            continue
        neighbours = min(SMOTE_NEIGHBOURS, int(count) - 1)
        if neighbours < SMOTE_NEIGHBOURS:
            notes.append(f"{name} has {count} samples, so SMOTE uses {neighbours} neighbours")
        options = {
            "sampling_strategy": {position: counts.max()},
            "k_neighbors": neighbours,
            "random_state": seed,
        }
        sampler = SMOTE(**options)
        if clustered:
            sampler = KMeansSMOTE(kmeans_estimator=round(len(classes) ** 0.5), **options)
        try:
            with np.errstate(invalid="raise"):  # clusters of identical samples get weights of 0/0
                resampled = sampler.fit_resample(inputs, classes)
        except (RuntimeError, FloatingPointError):
            notes.append(f"no cluster holds enough of {name}, which gets plain SMOTE")
            resampled = SMOTE(**options).fit_resample(inputs, classes)
        grown.append((resampled[0][len(classes) :], resampled[1][len(classes) :]))
    all_inputs, all_classes = map(np.concatenate, zip(*grown, strict=True))
    return all_inputs, all_classes, notes


def _preparation() -> list[Any]:
    return [SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()]
