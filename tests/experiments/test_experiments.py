import shutil
import threading

import chex
import numpy as np
import pandas as pd
import pytest
import yaml

import wqjax
from wqjax import engine
from wqjax.engine import programs
from wqjax.experiments.period import Period


def test_train_ranks_models_seeds_and_grid(cli, rivers, small, tmp_path):
    rivers.to_csv(data := tmp_path / "rivers.csv", index=False)
    network = {"name": "gated", "model": "gated-hidden:mlp", "grid": {"training.learning_rate": [0.01, 1e20]}}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(small | {"models": ["ridge", network]}))
    words = ["train", tmp_path / "study.yaml", f"data={data}", "seeds=2", "--out", run := tmp_path / "run"]
    assert cli(*words).exit_code == 0
    ranking = pd.read_csv(run / "ranking.csv")
    assert sorted(ranking["model"]) == ["gated", "gated", "persistence", "ridge"]
    assert ranking["validation_mae_ratio"][:3].is_monotonic_increasing
    assert ranking["diverged"].tolist() == [0, 0, 0, 2] and ranking["seeds"].iloc[-1] == 0
    assert ranking.set_index("model")["mae_ratio"]["persistence"] == pytest.approx(1)
    assert "| ridge" in (run / "ranking.md").read_text()
    assert r"training.learning\_rate=0.01" in (run / "ranking.tex").read_text()
    assert "Training diverged, and does not count, for: gated" in (run / "report.html").read_text()
    assert len(pd.read_csv(run / "pairs.csv")) == 3
    assert "already finished" in cli(*words).output
    assert "other settings (horizon)" in cli(*words, "horizon=3").stderr

    alone = [wqjax.backtest(rivers, small, seed=seed, training={"learning_rate": 0.01}) for seed in (0, 1)]
    scores = pd.read_csv(run / "scores.csv").query("model == 'gated'")
    np.testing.assert_allclose(scores["rmse"], np.mean([each.metrics["rmse"] for each in alone], axis=0), rtol=1e-4)
    np.testing.assert_allclose(pd.read_csv(run / "gates.csv").groupby("variable")["weight"].sum(), 1, 1e-5)

    # A trial keeps its forecasts, and its model makes them again.
    trial = run / "trials" / ranking.query("model == 'gated'")["trial"].iloc[0]
    kept = wqjax.load_results(trial).forecasts
    np.testing.assert_allclose(kept[["forecast", "observed"]], alone[0].forecasts[["forecast", "observed"]], rtol=1e-3)
    again = wqjax.predict(trial, rivers[rivers["time"] <= kept["origin"].min()]).forecasts
    np.testing.assert_allclose(again["forecast"], kept["forecast"][: len(again)], rtol=1e-3)


def test_the_winner_predicts_with_its_reading_file(cli, rivers, tmp_path):
    rivers.rename(columns={"station": "spot"}).assign(site="all").to_csv(data := tmp_path / "rivers.csv", index=False)
    (reading := tmp_path / "reading.yaml").write_text("station: spot")
    config = {"models": ["climatology"], "data": str(data), "reading": str(reading)}
    ranking = wqjax.train(config, out=tmp_path / "run").ranking
    reading.unlink()
    assert wqjax.load(tmp_path / "run").config.model == ranking["model"][0]
    assert cli("predict", tmp_path / "run", data, "--out", tmp_path / "next.csv").exit_code == 0
    assert set(pd.read_csv(tmp_path / "next.csv")["station"]) == set(rivers["station"])


def test_a_sweep_of_rates_compiles_once(rivers, small, monkeypatch):
    rates = {"learning_rate": [1e-3, 1e-2], "weight_decay": [0, 1], "dropout": [0, 0.3]}
    chex.clear_trace_counter()
    monkeypatch.setattr(programs, "_update", chex.assert_max_traces(programs._update, n=1))
    assert wqjax.train(small, {"grid": {"training": rates}}, data=rivers).ranking["mae_ratio"].nunique() == 9


def test_more_seeds_models_and_points_run_only_what_is_new(rivers, tmp_path, fitted):
    def train(alphas, *others, **settings):
        ridge = {"model": "ridge", "grid": {"baseline.alpha": alphas}}
        fitted.clear()
        return wqjax.train({"models": [ridge, *others]}, horizon=1, targets="DO", data=rivers, out=tmp_path, **settings)

    train([1])
    assert train([1], seeds=2).ranking.set_index("model")["seeds"]["ridge"] == 2 and fitted == [("ridge", 1)]
    grown = train([9, 1], "climatology", seeds=2)
    assert fitted == [("ridge", 0), ("ridge", 1), ("climatology", 0)] and len(grown.ranking) == 4
    for fewer in ({"alphas": [9, 1], "seeds": 2}, {"alphas": [9], "seeds": 1}):
        with pytest.raises(wqjax.InputError, match="other settings"):
            train(**fewer)
    assert len(train([9], overwrite=True).ranking) == 2 and not fitted

    damaged = tmp_path / "trials" / wqjax.load_results(tmp_path).trials["trial"][0] / "scores.csv"
    damaged.write_text("edited")
    with pytest.raises(wqjax.InputError, match=r"scores.csv has been damaged.*--overwrite"):
        train([9], seeds=2)
    train([9], overwrite=True)
    assert fitted == [("ridge", 0)]


def test_a_stopped_experiment_skips_what_is_finished(rivers, tmp_path, monkeypatch, fitted):
    config, fit = {"horizon": 2, "models": ["seasonal-naive", "climatology"]}, Period.fit
    wqjax.train(config, models=["seasonal-naive"], data=rivers, out=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Period, "fit", lambda *arguments: fit(*arguments) and 1 / 0)
        wqjax.train(config, data=rivers, out=tmp_path)
    assert len(wqjax.load_results(tmp_path).ranking) == 2
    resumed = wqjax.train(config, data=rivers, out=tmp_path)
    assert [model for model, _ in fitted] == ["seasonal-naive", "persistence", "climatology", "climatology"]
    pd.testing.assert_frame_equal(resumed.scores, wqjax.train(config, data=rivers).scores, check_dtype=False)


def test_an_experiment_that_format_1_left_unfinished_carries_on(tmp_path, request):
    stored = request.config.rootpath / "tests/stored"
    manifest = (stored / "experiment/run.json").read_text().replace('"finished": true', '"finished": false')
    (tmp_path / "run.json").write_text(manifest)
    (batch := tmp_path / "checkpoints/0123456789abcdef").mkdir(parents=True)
    (batch / "done").touch()
    shutil.copy(stored / "experiment/scores.csv", batch)
    found = wqjax.train({"models": ["ridge", "climatology"], "horizon": 2}, data=stored / "simulated.csv", out=tmp_path)
    earlier = pd.read_csv(stored / "experiment/ranking.csv").set_index("model")["mae_ratio"]
    np.testing.assert_allclose(found.ranking.set_index("model")["mae_ratio"][earlier.index], earlier, rtol=0.05)


def test_two_workers_share_the_trials(rivers, tmp_path, monkeypatch):
    both, fit, takers, found = threading.Barrier(2, timeout=60), Period.fit, [], []

    def in_step(period, configs, checkpoints):
        takers.append((configs[0].model, threading.get_ident()))
        if len(takers) <= 2:
            both.wait()  # each must hold a batch at once
        return fit(period, configs, checkpoints)

    def work():
        found.append(wqjax.train({"models": ["climatology", "seasonal-naive"]}, data=rivers, out=tmp_path).ranking)

    monkeypatch.setattr(Period, "fit", in_step)
    (other := threading.Thread(target=work)).start()
    work()
    other.join()
    models, workers = zip(*takers, strict=True)
    assert sorted(models) == ["climatology", "persistence", "seasonal-naive"] and len(set(workers)) == 2
    assert found[0]["trial"].tolist() == found[1]["trial"].tolist()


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


def test_held_out_basins_train_as_one_batch_and_teach_their_fold_nothing(rivers, small, tmp_path, monkeypatch):
    stations = sorted(rivers["station"].unique())
    pd.DataFrame({"station": stations, "basin": list("aabbb")}).to_csv(static := tmp_path / "basins.csv", index=False)
    config = small | {"hold_out": "basin", "inputs": {"static": str(static)}, "training.refit": False}
    fit, results = engine.fit, []
    monkeypatch.setattr(engine, "fit", lambda **options: results.append(fit(**options)) or results[-1])
    found = wqjax.train(config, data=rivers, out=tmp_path / "run")
    in_a = rivers["station"].isin(stations[:2])
    wqjax.train(config, data=rivers.assign(DO=rivers["DO"].mask(in_a, 14 - rivers["DO"] / 2)))
    (first, changed), ranking = (each.validation_loss for each in results), found.ranking
    assert [np.array_equal(*pair) for pair in zip(first, changed, strict=True)] == [False, True, False]
    assert set(found.scores_by_group["group"]) == {"a", "b"} and set(ranking["ranked_on"]) == {"test"}

    def forecasts(run):
        trial = wqjax.load_results(run).ranking.query("model != 'persistence'")["trial"].item()
        return wqjax.load_results(run / "trials" / trial).forecasts.query(f"station in {stations[:2]}")["forecast"]

    # Basin a gets the forecasts of a model that was fitted to basin b alone.
    ridge = {"model": "ridge", "horizon": 1, "test_from": "2017-01-02", "training.validation": 0}
    wqjax.train(ridge, hold_out="basin", inputs=config["inputs"], data=rivers, out=tmp_path / "ridge")
    cut = ridge.pop("test_from")
    alone = wqjax.Forecaster(ridge).fit(rivers[~in_a & (rivers["time"] < cut)]).predict(rivers[rivers["time"] < cut])
    expected = alone.query(f"station in {stations[:2]}")["forecast"]
    np.testing.assert_allclose(forecasts(tmp_path / "ridge")[: len(expected)], expected, rtol=1e-4)


def test_a_search_stops_poor_candidates_and_goes_on_from_where_it_was(rivers, small, tmp_path, monkeypatch):
    space = {"training.learning_rate": {"low": 1e-5, "high": 0.03, "log": True}, "training.weight_decay": [0, 1]}
    config = small | {"search": space, "search_trials": 8}
    first = wqjax.train(config, data=rivers, out=tmp_path).search
    best = first.loc[first["validation_loss"].idxmin()]
    assert first["stopped"].sum() >= 4 and first["steps"].min() < best["steps"]
    assert first["settings"][0].startswith(f"training.learning_rate={best['training.learning_rate']} ")
    fit, labels = engine.fit, []
    monkeypatch.setattr(engine, "fit", lambda **options: labels.append(options.get("label")) or fit(**options))
    longer = wqjax.train(config, search_trials=16, data=rivers, out=tmp_path).search
    assert labels.count("Searching") == 1
    at_once = wqjax.train(config, search_trials=16, data=rivers).search
    pd.testing.assert_frame_equal(longer, at_once, check_dtype=False)
