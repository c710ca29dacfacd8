import os

import numpy as np
import pytest
import sklearn.base
from sklearn.preprocessing import FunctionTransformer

from wqjax import InputError
from wqjax.estimation.published import make_regressor
from wqjax.storage.estimators import load_estimator, save_estimator

INPUTS = np.random.default_rng(0).normal(size=(30, 3))


def fitted(name):
    return make_regressor(name, 0).fit(INPUTS, INPUTS.sum(axis=1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", ["xgboost", "adaboost", "decision-tree", "svr", "mlp"])
def test_a_loaded_model_predicts_the_same(name, tmp_path):
    model = fitted(name)
    save_estimator(model, tmp_path / "v1.2")
    np.testing.assert_array_equal(load_estimator(tmp_path / "v1.2").predict(INPUTS), model.predict(INPUTS))


def test_a_model_that_names_a_function_is_refused(tmp_path):
    save_estimator(FunctionTransformer(os.getcwd), tmp_path / "model")
    with pytest.raises(InputError, match="getcwd"):
        load_estimator(tmp_path / "model")


@pytest.mark.parametrize(("field", "value"), [("children_left", 10**6), ("children_right", 0), ("feature", 3)])
def test_a_tree_that_points_astray_is_refused(field, value, tmp_path):
    model = fitted("adaboost")
    getattr(model[-1].estimators_[1].tree_, field)[0] = value
    save_estimator(model, tmp_path / "model")
    with pytest.raises(InputError, match="points outside itself"):
        load_estimator(tmp_path / "model")


@pytest.mark.parametrize("name", ["xgboost", "svr"])
def test_a_cut_file_is_refused(name, tmp_path):
    path = save_estimator(fitted(name), tmp_path / "model")
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        load_estimator(tmp_path / "model")


def test_another_scikit_learn_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "1.0.2")
        save_estimator(fitted("svr"), tmp_path / "model")
    with pytest.raises(InputError, match=r"scikit-learn==1\.0\.2"):
        load_estimator(tmp_path / "model")
