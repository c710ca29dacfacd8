import chex
import numpy as np
import pandas as pd
import pytest
import yaml

import wqjax
from wqjax.engine import programs
from wqjax.experiments import trials

SMALL = {"horizon": 2, "training": {"members": 1, "steps": 20}, "network": {"width": 8}}


def test_train_ranks_models_seeds_and_grid(cli, rivers, tmp_path):
    rivers.to_csv(tmp_path / "rivers.csv", index=False)
    network = {"name": "gated", "model": "gated-hidden:mlp", "grid": {"training.learning_rate": [0.01, 1e20]}}
    (tmp_path / "base.yaml").write_text(yaml.safe_dump(SMALL))
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"extends": "base.yaml", "models": ["ridge", network]}))
    words = [
        "train",
        tmp_path / "study.yaml",
        f"data={tmp_path / 'rivers.csv'}",
        "seeds=2",
        "--out",
        tmp_path / "run",
    ]
    assert cli(*words).exit_code == 0
    ranking = pd.read_csv(tmp_path / "run/ranking.csv")
    assert sorted(ranking["model"]) == ["gated", "gated", "persistence", "ridge"]
    assert ranking["validation_mae_ratio"][:3].is_monotonic_increasing
    assert ranking["seeds"].iloc[-1] == 0
    assert ranking.set_index("model")["mae_ratio"]["persistence"] == pytest.approx(1)
    assert "| ridge" in (tmp_path / "run/ranking.md").read_text()
    assert "already finished" in cli(*words).output
    assert "other settings (seeds)" in cli(*words, "seeds=3").stderr
    assert ranking["diverged"].tolist() == [0, 0, 0, 2]
    assert "Training diverged, and does not count, for: gated" in (tmp_path / "run/report.html").read_text()

    alone = [wqjax.backtest(rivers, SMALL, seed=seed, training={"learning_rate": 0.01}).metrics for seed in (0, 1)]
    scores = pd.read_csv(tmp_path / "run/scores.csv").query("model == 'gated'")
    np.testing.assert_allclose(scores["rmse"], np.mean([each["rmse"] for each in alone], axis=0), rtol=1e-4)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "run/gates.csv").groupby("variable")["weight"].sum(), 1, 1e-5)


def test_a_sweep_of_rates_compiles_once_for_each_shape(rivers, monkeypatch):
    rates = {"learning_rate": [1e-3, 3e-3, 1e-2, 3e-2], "weight_decay": [0, 0.1, 0.3, 1], "dropout": [0, 0.3]}
    chex.clear_trace_counter()
    monkeypatch.setattr(programs, "_update", chex.assert_max_traces(programs._update, n=2))
    findings = wqjax.train(SMALL, {"grid": {"training": rates, "network.width": [8, 12]}}, data=rivers)
    assert findings.ranking["mae_ratio"].nunique() == 65


def test_a_stopped_experiment_skips_what_is_finished(rivers, tmp_path, monkeypatch):
    config, original, ran = SMALL | {"models": ["ridge", "gate:mlp", "climatology"]}, trials._backtest, []

    def watched(period, configs, folder):
        ran.append(configs[0].model)
        if ran == ["ridge", "gate:mlp", "climatology"]:
            raise KeyboardInterrupt
        return original(period, configs, folder)

    monkeypatch.setattr(trials, "_backtest", watched)
    with pytest.raises(KeyboardInterrupt):
        wqjax.train(config, data=rivers, out=tmp_path)
    resumed = wqjax.train(config, data=rivers, out=tmp_path)
    assert ran[3:] == ["climatology", "persistence"]
    pd.testing.assert_frame_equal(resumed.scores, wqjax.train(config, data=rivers).scores, check_dtype=False)


def test_folds_choose_a_point_without_the_test_rows(rivers):
    config = {
        "horizon": 1,
        "test_from": "2017-01-02",
        "inputs": {"scaling": "minmax"},
        "models": [{"model": "ridge", "folds": 2, "grid": {"baseline.alpha": [1e6, 0.1]}}],
    }
    # In this test period the point that forecasts the mean would win.
    later = rivers["time"] >= config["test_from"]
    scrambled = rivers.copy()
    scrambled.loc[later, ["DO", "pH", "CODMn"]] = rivers[later].sample(frac=1, random_state=0).iloc[:, 2:].to_numpy()
    ranking = wqjax.train(config, data=scrambled).ranking
    assert ranking.query("model == 'ridge'")["settings"].tolist() == ["baseline.alpha=0.1"]


def test_unlike_trials_are_refused_or_marked(rivers, tmp_path):
    with pytest.raises(wqjax.InputError, match="seed cannot be in a grid"):
        wqjax.train({"grid": {"seed": [1, 2]}}, data=rivers)
    wqjax.train({"grid": {"horizon": [1, 4]}}, model="climatology", data=rivers, out=tmp_path)
    assert "not like for like" in (tmp_path / "report.html").read_text()
