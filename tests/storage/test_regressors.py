"""scikit-learn itself is the oracle for the plain arrays."""

import builtins
import sys

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

from wqjax import InputError
from wqjax.estimation.published import fit_classifier, make_regressor
from wqjax.storage import forests
from wqjax.storage.models import read_model, write_model
from wqjax.storage.regressors import regressor_from_dict, regressor_to_dict

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS, NEW_ROWS = np.random.default_rng(0).normal(size=(2, 80, 3))
TARGETS = np.sin(ROWS).sum(axis=1)


def with_gaps(rows):
    return np.where(rows > 1.5, np.nan, rows)


def saved_and_loaded(model, folder):
    write_model(folder, "test", regressor_to_dict(model))
    return read_model(folder, "test", regressor_from_dict)


@pytest.mark.parametrize("name", ["xgboost", "random-forest", "adaboost", "decision-tree", "svr", "mlp"])
def test_an_estimator_of_the_index_predicts_the_same(name, tmp_path):
    model = make_regressor(name, 0)
    model = (model.set_params(n_estimators=5) if name == "xgboost" else model).fit(with_gaps(ROWS), TARGETS)
    rows = with_gaps(NEW_ROWS)
    np.testing.assert_allclose(saved_and_loaded(model, tmp_path).predict(rows), model.predict(rows), atol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        DummyRegressor(),
        Ridge(),
        Ridge(fit_intercept=False),
        SVR(epsilon=10),
        *(SVR(kernel=kernel, coef0=0.3) for kernel in ("linear", "poly", "sigmoid")),
        *(MLPRegressor(hidden_layer_sizes=(4, 3), activation=each, max_iter=3) for each in ("tanh", "logistic")),
        MLPRegressor(hidden_layer_sizes=4, loss="poisson", max_iter=3),
    ],
    ids=repr,
)
def test_a_baseline_with_other_settings_predicts_the_same(model, tmp_path):
    model.fit(ROWS, abs(TARGETS))
    np.testing.assert_allclose(saved_and_loaded(model, tmp_path).predict(NEW_ROWS), model.predict(NEW_ROWS), atol=1e-12)


def test_a_classifier_that_saw_some_classes_gives_the_same_chances(tmp_path, monkeypatch):
    monkeypatch.setattr(forests, "WALKS_AT_ONCE", 300)  # several groups of trees, on several threads
    model, _ = fit_classifier("plain-forest", ROWS, np.array([1, 3, 4])[np.digitize(TARGETS, [-0.5, 0.5])], 0)
    loaded = saved_and_loaded(model, tmp_path)
    np.testing.assert_allclose(loaded.predict_proba(NEW_ROWS), model.predict_proba(NEW_ROWS), atol=1e-12)
    np.testing.assert_array_equal(loaded.predict(NEW_ROWS), model.predict(NEW_ROWS))


def test_rows_on_a_threshold_take_the_same_branch(tmp_path):
    model = DecisionTreeRegressor().fit(ROWS[:, :1], TARGETS)
    rows = model.tree_.threshold[:, None]
    np.testing.assert_array_equal(saved_and_loaded(model, tmp_path).predict(rows), model.predict(rows))


@pytest.mark.parametrize(("field", "value"), [("children", 10**6), ("children", 0), ("feature", 3), ("roots", -1)])
def test_a_tree_that_points_astray_is_refused(field, value, tmp_path):
    stored = regressor_to_dict(DecisionTreeRegressor().fit(ROWS, TARGETS))
    stored["steps"][0]["trees"][field].flat[0] = value
    write_model(tmp_path, "test", stored)
    with pytest.raises(InputError, match="points outside itself"):
        read_model(tmp_path, "test", regressor_from_dict)


def test_a_missing_openmp_is_not_called_damage(tmp_path, monkeypatch):
    from xgboost.core import XGBoostError

    def without_openmp(name, *arguments, real=builtins.__import__, **keywords):
        if name == "xgboost":
            raise XGBoostError("XGBoost Library (libxgboost.dylib) could not be loaded.\nLikely causes: ...")
        return real(name, *arguments, **keywords)

    write_model(tmp_path, "test", {"xgboost": np.zeros(1, np.uint8)})
    with monkeypatch.context() as patch, pytest.raises(InputError, match="brew install libomp") as refusal:
        patch.setattr(builtins, "__import__", without_openmp)
        read_model(tmp_path, "test", regressor_from_dict)
    assert "damaged" not in str(refusal.value)
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match="pip install xgboost"):
        read_model(tmp_path, "test", regressor_from_dict)
