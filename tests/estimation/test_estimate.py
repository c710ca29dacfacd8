import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.base import clone

import wqjax
from wqjax import IndexEstimator
from wqjax.cli import main
from wqjax.engine.checkpoints import Checkpoints
from wqjax.engine.training import Trainer
from wqjax.estimation.model import IndexModel
from wqjax.indices import doe

ROOT = Path(__file__).parents[2]
QUICK = {"folds": 2, "width": 32, "steps": 300}
PREDICTORS = ["station", "time", "Phosphate (mg/L)", "Turbidity (NTU)", "Zinc (ug/L)"]


@pytest.fixture(scope="module")
def command(rivers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("estimate")
    rivers.to_csv(folder / "rivers.csv", index=False)
    (folder / "quick.yaml").write_text(json.dumps({"network": QUICK}))
    return ["estimate", folder / "rivers.csv", "--config", folder / "quick.yaml", "--out", folder / "run"]


@pytest.fixture(scope="module")
def out(command):
    result = CliRunner().invoke(main, list(map(str, command)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return command[-1]


@pytest.fixture(scope="module")
def model(out):
    return wqjax.load(out)


def rmse(estimates, table):
    return np.sqrt(np.mean((estimates["index"] - wqjax.score(table)["index"]) ** 2))


def test_the_default_learns_and_reports_what_it_measured(out, rivers):
    metrics = pd.read_csv(out / "metrics.csv", index_col="model")
    tested = pd.read_csv(out / "estimates.csv").query("model == 'blend'").reset_index()
    assert metrics.loc["blend", "RMSE"] == pytest.approx(rmse(tested, rivers.query("station in ['00', '05']")))
    assert metrics.loc["blend", "RMSE"] < 0.6 * metrics.loc["training-mean", "RMSE"]
    assert metrics.loc["blend", "RMSE"] < 1.1 * metrics.loc["xgboost", "RMSE"]
    assert 0.65 < metrics.loc["blend", "coverage_80"] < 0.95
    assert list(pd.read_csv(out / "selection.csv")["added"]) == PREDICTORS[2:]
    assert list(pd.read_csv(out / "permutation.csv")["variable"]) == PREDICTORS[2:]
    page = (out / "report.html").read_text()
    assert f"missed the index by {(tested['index'] - tested['observed']).abs().mean():.1f} points" in page
    assert all(title in page for title in ("against observed index", "Confusion matrix", "Shuffling each input"))


class Killed(BaseException):
    pass


def test_a_killed_run_resumes_to_the_same_result(out, command, tmp_path, monkeypatch):
    def estimate():
        return wqjax.estimate(command[1], network=QUICK, out=tmp_path)

    rounds, run_round = [], Trainer.run_round

    def run_until_killed(trainer):
        rounds.append(trainer.round)
        if len(rounds) == 5:
            raise Killed
        run_round(trainer)

    monkeypatch.setattr(Trainer, "run_round", run_until_killed)
    monkeypatch.setattr(Checkpoints, "due", True)
    with pytest.raises(Killed):
        estimate()
    with pytest.raises(wqjax.InputError, match="not finished"):
        wqjax.load_results(tmp_path)
    resumed, unbroken = estimate(), wqjax.load_results(out)
    assert rounds == [0, 1, 2, 0, 1, 1, 2]  # the test's networks, then the final ones, which lose only one round
    for path in (out / "model").iterdir():
        assert (tmp_path / "model" / path.name).read_bytes() == path.read_bytes()
    for name in resumed.files():
        pd.testing.assert_frame_equal(getattr(unbroken, name), getattr(resumed, name), check_dtype=False, rtol=1e-9)


def test_the_same_run_is_finished_and_another_is_refused(out, command, cli):
    again, other = cli(*command), cli(*command, "--split", "time")
    assert again.exit_code == 0 and "already finished" in again.output
    assert other.exit_code == 2 and "other settings (split)" in other.output


def test_estimates_are_coherent(model, rivers):
    table = model.predict_table(rivers[PREDICTORS])
    assert list(table)[:4] == ["station", "time", "index", "class"] and table["station"][0] == "00"
    assert (table["q0.1"] <= table["q0.5"]).all() and (table["q0.5"] <= table["q0.9"]).all()
    np.testing.assert_allclose(table.filter(like="p_").sum(axis=1), 1)
    truth = wqjax.score(rivers)
    assert (table["class"] == truth["class"]).mean() > 0.7
    assert table["SI_SS"].corr(truth["SI_SS"]) > 0.8 and table["SI_BOD"].corr(truth["SI_BOD"]) > 0.8


def test_a_lone_sample_gets_its_stations_remembered_past(model, rivers):
    alone, among = model.predict_table(rivers.iloc[[-1]]), model.predict_table(rivers)
    assert alone["index"].item() == pytest.approx(among["index"].iloc[-1], abs=1e-3)
    assert model.predict_table(rivers.iloc[[-1]].assign(station="new"))["missing"].item() == "earlier samples"


def test_inputs_are_found_under_other_names_and_units(model, rivers):
    other = rivers.drop(columns="Phosphate (mg/L)").assign(**{"PO4-P (ug/L)": rivers["Phosphate (mg/L)"] * 1000})
    pd.testing.assert_frame_equal(model.predict_table(other), model.predict_table(rivers), atol=1e-3)


def test_losing_the_best_input_widens_the_interval(model, rivers):
    elsewhere = rivers.assign(station="x" + rivers["station"])
    full, partial = (model.predict_table(elsewhere.drop(columns=lost)) for lost in ([], ["Phosphate (mg/L)"]))
    assert (partial["q0.9"] - partial["q0.1"]).mean() > 1.5 * (full["q0.9"] - full["q0.1"]).mean()
    assert partial["missing"].iloc[-1] == "Phosphate (mg/L)" and partial["index"].notna().all()


def test_no_inputs_no_estimate(model, rivers):
    with pytest.raises(wqjax.InputError, match="lacks the model's inputs"):
        model.predict_table(rivers[["station", "time", "pH"]])
    table = rivers.head(3).copy()
    table.loc[1, PREDICTORS[2:]] = np.nan
    assert list(model.predict_table(table)["index"].isna()) == [False, True, False]


@pytest.mark.parametrize("name", ["arrays.safetensors", "model.json"])
def test_a_damaged_model_is_refused(out, tmp_path, name):
    path = shutil.copytree(out / "model", tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(wqjax.InputError, match="damaged"):
        IndexModel.load(tmp_path)


def test_the_network_alone_follows_scikit_learn_and_survives_saving(rivers, tmp_path):
    inputs, index = rivers[PREDICTORS[2:]], wqjax.score(rivers)["index"]
    estimator = clone(IndexEstimator(trees=False, **QUICK)).fit(inputs[:480], index[:480])
    assert estimator.score(inputs[480:], index[480:]) > 0.8
    estimator.save(tmp_path)
    np.testing.assert_equal(IndexEstimator.load(tmp_path).estimate(inputs), estimator.estimate(inputs))


def test_an_estimator_trains_and_predicts_under_x64(rivers, model):
    inputs, index = rivers[PREDICTORS[2:]], wqjax.score(rivers)["index"]
    usual = model.predict_table(rivers)
    with jax.enable_x64():
        estimator = IndexEstimator(trees=False, **QUICK).fit(inputs[:480], index[:480])
        assert estimator.score(inputs[480:], index[480:]) > 0.8
        pd.testing.assert_frame_equal(model.predict_table(rivers), usual, atol=1e-3)


def test_a_single_class(rivers):
    clean = rivers.assign(**{"DO (%)": 99, "BOD (mg/L)": 1, "COD (mg/L)": 2, "NH3-N (mg/L)": 0.01, "SS (mg/L)": 1})
    study = wqjax.estimate(clean, network=QUICK, compare=["kmeans-smote-forest"], select=0)
    assert set(study.estimates["class"]) == {"I"}
    assert "only one class" in study.metrics["note"][1]


def test_the_papers_config(rivers, cli, tmp_path):
    rivers[::4].to_csv(tmp_path / "rivers.csv", index=False)
    flags = [
        "--config",
        ROOT / "configs/random-forest-wqi.yaml",
        "--split",
        "random",
        "--out",
        tmp_path / "run",
    ]
    assert cli("estimate", tmp_path / "rivers.csv", *flags).exit_code == 0
    metrics = pd.read_csv(tmp_path / "run/metrics.csv", index_col="model")
    published = {"random-forest", "adaboost", "decision-tree", "svr", "mlp"}
    assert set(metrics.dropna(subset="R2").index) == published | {"training-mean"}
    assert {"plain-forest", "smote-forest", "kmeans-smote-forest"} < set(metrics.index)
    ranking = pd.read_csv(tmp_path / "run/sensitivity.csv").groupby("among")["without"].agg(list)
    assert ranking["predictors"][0] == "Phosphate (mg/L)" and set(doe.INPUTS) < set(ranking["all inputs"])

    model = wqjax.load(tmp_path / "run")
    assert rmse(model.predict_table(rivers[PREDICTORS]), rivers) < 1.3 * metrics.loc["random-forest", "RMSE"]
    with pytest.raises(wqjax.InputError, match="lacks the model's inputs Zinc"):
        model.predict_table(rivers[PREDICTORS[:-1]])


def test_a_model_saves_from_python(model, rivers, tmp_path):
    model.save(tmp_path / "copy")
    pd.testing.assert_frame_equal(wqjax.load(tmp_path / "copy").predict_table(rivers), model.predict_table(rivers))
    assert json.loads((tmp_path / "copy/run.json").read_text())["kind"] == "estimate"
    study = wqjax.load_results(tmp_path / "copy")
    assert study.metrics.empty and study.model.variables == model.variables


def test_checkpoints_of_other_targets_are_refused_and_their_neighbours_kept(tmp_path):
    (tmp_path / "2020").mkdir()
    inputs = np.random.default_rng(0).normal(size=(40, 2))
    estimator = wqjax.IndexEstimator(trees=False, folds=2, width=4, depth=1, steps=1)
    estimator.fit(inputs, 50 + inputs[:, 0], checkpoints=tmp_path)
    with pytest.raises(wqjax.InputError, match="with other data"):
        estimator.fit(inputs, 50 + inputs[:, 1], checkpoints=tmp_path)
    assert (tmp_path / "2020").is_dir()
