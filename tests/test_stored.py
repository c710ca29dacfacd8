"""Runs that format 1 stored, from simulated data. Later releases must keep these passing, by migrations if need be."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import wqjax

STORED = Path(__file__).with_name("stored")
DATA = STORED / "simulated.csv"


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
    run = shutil.copytree(STORED / "experiment", tmp_path / "run")
    (run / "report.html").write_text("left out of the repository for its size")
    findings = wqjax.train({"models": ["ridge", "climatology"], "horizon": 2}, data=DATA, out=run)
    stored = pd.read_csv(STORED / "experiment/ranking.csv")
    for ranking in (findings.ranking, wqjax.load_results(STORED / "experiment").ranking):
        assert ranking[["model", "mae_ratio", "train_seconds"]].equals(
            stored[["model", "mae_ratio", "train_seconds"]].astype({"model": "str"})
        )


def test_an_interrupted_run_resumes_to_the_same_forecasts(cli, tmp_path):
    run = shutil.copytree(STORED / "interrupted", tmp_path / "run")
    words = ["forecast", DATA, "--config", run / "settings.yaml", "--out", run]
    assert "resuming after step 10" in cli(*words).output
    medians = pd.read_csv(run / "uninterrupted.csv")["forecast"]
    pd.testing.assert_series_equal(wqjax.load_results(run).forecasts["forecast"], medians, rtol=1e-3, atol=1e-3)
    assert cli(*words, "--seed", 1, "--overwrite").exit_code == 0  # the run owns the files that are new since
