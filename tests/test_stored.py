"""Runs that format 1 stored, from simulated data. Later releases must keep these passing, by migrations if need be."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.engine.training import Trainer
from wqjax.estimation.networks import Networks

STORED = Path(__file__).with_name("stored")
DATA, SAMPLES = STORED / "simulated.csv", STORED / "estimate/samples.csv"


def assert_as_stored(table, path):
    stored = pd.read_csv(path, parse_dates=["origin", "time"])
    pd.testing.assert_frame_equal(table, stored, check_dtype=False, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("run", ["network", "xgboost", "ridge", "svr", "sklearn-mlp", "random-forest"])
def test_a_forecast_opens_and_forecasts_the_same(run, tmp_path):
    assert_as_stored(wqjax.load(STORED / run).predict(DATA), STORED / run / "forecasts.csv")
    wqjax.predict(STORED / run, DATA, report=tmp_path / "report.html")
    assert "validation" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_backtest_opens_and_forecasts_the_same():
    """Its network has a recurrent tower, covariates of each kind and a limit."""
    results = wqjax.load_results(STORED / "backtest")
    assert_as_stored(results.forecasts, STORED / "backtest/forecasts.csv")
    assert results.metrics["mae"].tolist() == pd.read_csv(STORED / "backtest/metrics.csv")["mae"].tolist()
    assert_as_stored(
        wqjax.load(STORED / "backtest").predict(STORED / "covariates.csv"), STORED / "backtest/predicted.csv"
    )


def test_an_experiment_opens_and_counts_as_finished(tmp_path):
    run = copy_of("experiment", tmp_path)
    findings = wqjax.train({"models": ["ridge", "climatology"], "horizon": 2}, data=DATA, out=run)
    stored = pd.read_csv(STORED / "experiment/ranking.csv")
    for ranking in (findings.ranking, wqjax.load_results(STORED / "experiment").ranking):
        assert ranking[["model", "mae_ratio", "train_seconds"]].equals(
            stored[["model", "mae_ratio", "train_seconds"]].astype({"model": "str"})
        )


def stored_estimates(run):
    return pd.read_csv(STORED / run / "predictions.csv", parse_dates=["time"]).fillna({"missing": ""})


def estimates(model):
    return model.predict_table(SAMPLES).astype({"class": "str"})


def test_an_estimate_opens_and_predicts_the_same():
    study, stored = wqjax.load_results(STORED / "estimate"), stored_estimates("estimate")
    # Class I lies beyond the histograms of 50 samples. Rounding alone gave 12 of them 0.015, and the others 0.
    rounding = stored["p_I"].where(stored["p_I"] < 0.02, 0)
    assert (rounding > 0.01).sum() == 12
    stored = stored.assign(p_I=stored["p_I"] - rounding, p_II=stored["p_II"] + rounding)
    for model in (wqjax.load(STORED / "estimate"), study.model):
        pd.testing.assert_frame_equal(estimates(model), stored, check_dtype=False, rtol=1e-3, atol=1e-3)
    assert study.metrics["RMSE"].equals(pd.read_csv(STORED / "estimate/metrics.csv")["RMSE"])
    assert set(study.estimates["station"]) == {"simulated-01"} and study.permutation.empty


def test_rounding_in_the_network_moves_no_chance(monkeypatch):
    model, apply, random = wqjax.load(STORED / "estimate"), Networks.apply, np.random.default_rng(0)

    def perturbed(*arguments):
        outputs = apply(*arguments)
        return outputs._make(each * random.normal(1, 1e-6, each.shape) for each in outputs)

    exact = estimates(model).filter(like="p_")
    monkeypatch.setattr(Networks, "apply", perturbed)
    for _ in range(3):
        assert 0 < abs(estimates(model).filter(like="p_") - exact).max(axis=None) < 5e-4


@pytest.mark.parametrize("run", ["estimate-adaboost", "estimate-mlp"])
def test_a_scikit_learn_estimate_predicts_the_same_under_any_version(run, monkeypatch):
    monkeypatch.setattr("sklearn.base.__version__", "99.0")
    pd.testing.assert_frame_equal(estimates(wqjax.load(STORED / run)), stored_estimates(run), check_dtype=False)


@pytest.mark.parametrize(("run", "source"), [("network", DATA), ("xgboost", DATA), ("estimate", SAMPLES)])
def test_a_migrated_model_is_saved_in_the_present_format(run, source, tmp_path):
    wqjax.load(STORED / run).save(tmp_path / "saved")
    assert json.loads((tmp_path / "saved/model/model.json").read_text())["format"] > 1
    wqjax.predict(STORED / run, source, out=tmp_path / "old.csv")
    wqjax.predict(tmp_path / "saved", source, out=tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_bytes() == (tmp_path / "old.csv").read_bytes()


def copy_of(run, tmp_path):
    copy = shutil.copytree(STORED / run, tmp_path / "run")
    (copy / "report.html").write_text("left out of the repository for its size")
    return copy


RIDGE = ("forecast", DATA, "--model", "ridge", "--horizon", 2, "--targets", "DO")


def test_the_same_command_finds_a_run_finished_and_another_is_refused(cli, tmp_path):
    run = copy_of("ridge", tmp_path)
    assert "already finished" in cli(*RIDGE, "--out", run).output
    assert "other settings (targets)" in cli(*RIDGE[:-2], "--out", run).stderr
    assert (run / "run.json").read_bytes() == (STORED / "ridge/run.json").read_bytes()
    words = ["estimate", SAMPLES, "--model", "mlp", "--compare", "none", "--select", 0]
    assert "already finished" in cli(*words, "--out", STORED / "estimate-mlp").output


def test_replacing_a_run_removes_its_files_and_no_others(cli, tmp_path):
    run = copy_of("ridge", tmp_path)
    shutil.copytree(STORED / "interrupted/checkpoints", run / "checkpoints")
    mine = [run / name for name in ("model/notes.txt", "model/network.json", "checkpoints/train/2/notes.txt")]
    for path in mine:
        path.write_text("mine")
    assert cli("forecast", DATA, "--model", "persistence", "--out", run, "--overwrite").exit_code == 0
    left = {path for path in run.glob("*/**/*") if path.is_file()}
    assert left == {*mine, run / "model/model.json", run / "model/arrays.safetensors"}


@pytest.mark.parametrize("name", ["model/task-0.skops", "model/model.json", "forecasts.csv"])
def test_damage_to_a_run_is_noticed_and_overwrite_mends_it(cli, tmp_path, name):
    run = copy_of("ridge", tmp_path)
    (run / name).write_text("" if name.endswith("csv") else "{")
    with pytest.raises(wqjax.InputError, match=r"damaged.*--overwrite"):
        wqjax.load(run), wqjax.load_results(run)
    assert "--overwrite" in cli(*RIDGE, "--out", run).stderr
    assert cli(*RIDGE, "--out", run, "--overwrite").exit_code == 0
    assert wqjax.load(run).predict()["forecast"].equals(wqjax.load_results(run).forecasts["forecast"])


def test_an_interrupted_run_resumes_from_its_weights_and_optimiser_state(cli, tmp_path, monkeypatch):
    run, resume, states = shutil.copytree(STORED / "interrupted", tmp_path / "run"), Trainer.resume, []
    monkeypatch.setattr(Trainer, "resume", lambda self, saved: (resume(self, saved), states.append(self.snapshot())))
    words = ["forecast", DATA, "--config", run / "settings.yaml", "--out", run]
    assert "resuming after step 10" in cli(*words).output
    # After 13 bytes of losses and flags come the average, Adam's two moments, the step and the weights.
    packed = np.frombuffer((run / "checkpoints/train/2/state/0").read_bytes()[13:], "f4")
    groups = [
        np.concatenate([array.ravel() for name, array in states[0].items() if re.match(pattern, name)])
        for pattern in ("average/", "optimizer/.*/mu/", "optimizer/.*/nu/", "step", "params/")
    ]
    resumed = np.concatenate([group.view("f4") for group in groups])
    np.testing.assert_array_equal(resumed, packed[: len(resumed)])
    assert {int(array[0]) for name, array in states[0].items() if re.fullmatch("optimizer/.*/count", name)} == {10}
    whole, forecasts = pd.read_csv(run / "uninterrupted.csv"), wqjax.load_results(run).forecasts
    # It goes on with other batches, so its medians are only near, as a share of the interval's width.
    assert ((forecasts["forecast"] - whole["forecast"]).abs() < (forecasts["q0.9"] - forecasts["q0.1"]) / 3).all()
    assert cli(*words, "--seed", 1, "--overwrite").exit_code == 0  # the run owns the files that are new since
