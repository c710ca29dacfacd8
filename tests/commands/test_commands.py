import json
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest
import yaml

import wqjax


@pytest.fixture
def files(rivers, quick, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rivers.to_csv("rivers.csv", index=False)
    (tmp_path / "quick.yaml").write_text(yaml.safe_dump(quick))
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


FORECAST = ("forecast", "rivers.csv", "--config", "quick.yaml", "--out", "run")


def test_demo_is_labelled_as_simulated(cli, tmp_path):
    result = cli("demo", "--out", tmp_path)
    assert result.exit_code == 0
    assert "SIMULATED" in result.output
    assert pd.read_csv(tmp_path / "forecasts.csv")["station"].str.startswith("simulated").all()
    assert "Clear of every limit" in (tmp_path / "report.html").read_text()


def test_forecast_then_predict(cli, files):
    assert cli(*FORECAST, "--limit", "III").exit_code == 0
    manifest = json.loads((files / "run/run.json").read_text())
    assert manifest["format"] == 2 and manifest["settings"]["horizon"] == 3 and "jax" in manifest["packages"]
    assert set(pd.read_csv("run/history.csv")["member"]) == {0, 1}
    classes = pd.read_csv("run/classes.csv")
    assert classes.filter(regex="^p_").sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-3)

    (files / "run").rename("moved")
    assert cli("predict", "moved", "rivers.csv", "--out", "new.csv", "--report", "new.html").exit_code == 0
    assert (files / "new.csv").read_bytes() == (files / "moved/forecasts.csv").read_bytes()
    assert "Station" in (files / "new.html").read_text()


def test_backtest_prints_skill_and_scores_what_it_writes(cli, files):
    result = cli("backtest", *FORECAST[1:], "--test-from", "2017-01-02", "--stride", 4)
    assert "Skill over persistence" in result.output
    forecasts = pd.read_csv("run/forecasts.csv", parse_dates=["origin", "time"])
    assert list(forecasts["origin"].unique()) == list(pd.date_range("2016-12-26", "2017-06-05", freq="28D"))
    truth = pd.read_csv("rivers.csv", parse_dates=["time"]).melt(["station", "time"])
    joined = forecasts.merge(truth, how="left")
    assert joined["observed"].equals(joined["value"])
    mae = (joined["forecast"] - joined["value"]).abs().groupby(joined["variable"]).mean()
    assert pd.read_csv("run/metrics.csv")["mae"].tolist() == pytest.approx(mae.tolist())


def test_a_finished_run_is_not_overwritten_unasked(cli, files, rivers):
    cli(*FORECAST)
    before = contents(files / "run")
    again = cli(*FORECAST)
    assert (again.exit_code, "already finished" in again.output) == (0, True)
    assert "other settings (seed)" in cli(*FORECAST, "--seed", 1).stderr
    rivers[:-1].to_csv("rivers.csv", index=False)
    changed = cli(*FORECAST)
    assert (changed.exit_code, "other data" in changed.stderr) == (2, True)
    assert contents(files / "run") == before
    assert cli(*FORECAST, "--overwrite").exit_code == 0


def test_users_files_are_left_alone(cli, files):
    (files / "run").mkdir()
    (files / "run/forecasts.csv").write_text("mine")
    assert cli(*FORECAST, "--overwrite").exit_code == 2
    cli(*FORECAST[:-1], "other", "--model", "persistence")
    assert cli("predict", "other", "rivers.csv", "--out", "run/forecasts.csv").exit_code == 2
    assert (files / "run/forecasts.csv").read_text() == "mine"
    assert cli("predict", "other", "rivers.csv", "--out", "rivers.csv", "--overwrite").exit_code == 2
    (files / "other/metrics.csv").write_text("mine")
    assert cli(*FORECAST[:-1], "other", "--model", "climatology", "--overwrite").exit_code == 2
    assert (files / "other/metrics.csv").read_text() == "mine"


def test_a_run_beside_its_data_is_not_read_as_data_and_restores_a_lost_result(cli, files):
    words = ["forecast", ".", "--model", "persistence", "--out", "."]
    assert cli(*words).exit_code == cli("predict", ".", ".", "--out", "latest.csv").exit_code == 0
    assert "already finished" in cli(*words).output
    (files / "forecasts.csv").unlink()
    assert cli(*words).exit_code == 0
    assert (files / "forecasts.csv").read_bytes() == (files / "latest.csv").read_bytes()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("forecast absent.csv", "no such file"),
        ("forecast timeless.csv", "time"),
        ("forecast short.csv", "Too little history"),
        ("forecast rivers.csv --config typo.yaml", "unknown config key 'training.stpes'"),
        ("forecast rivers.csv --config absent.yaml", "absent.yaml"),
        ("forecast rivers.csv --model xgbost", "Did you mean xgboost"),
        ("forecast rivers.csv --horizon 0", "horizon"),
        ("forecast rivers.csv --targets zinc", "Choose from"),
        ("forecast rivers.csv --limit DO=5", "DO>=5"),
        ("forecast rivers.csv --limit DO>=9 --limit DO<=5", "No value of DO"),
        ("forecast rivers.csv --targets DO --past DO", "two roles"),
        ("forecast rivers.csv --config tower.yaml", "zinc"),
        ("forecast rivers.csv --config ridge.yaml", "baseline.alfa"),
        ("backtest rivers.csv --test-from 2030-01-01", "outside the data"),
        ("backtest rivers.csv --test-from 01/02/2017", "2024-01-31"),
        ("train typo.yaml", "unknown config key"),
        ("train quick.yaml", "no data"),
    ],
)
def test_bad_input_exits_2_and_leaves_earlier_results(cli, files, rivers, words, message):
    cli(*FORECAST, "--model", "persistence")
    before = contents(files / "run")
    rivers.drop(columns="time").to_csv("timeless.csv", index=False)
    rivers.head(6).to_csv("short.csv", index=False)
    (files / "typo.yaml").write_text("training: {stpes: 3}")
    (files / "tower.yaml").write_text("network: {towers: {zinc: {depth: 1}}}")
    (files / "ridge.yaml").write_text("{model: ridge, baseline: {alfa: 1}}")
    result = cli(*words.split(), "--out", "run", "--overwrite")
    assert result.exit_code == 2
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert contents(files / "run") == before


def test_names_stay_text(cli, files, rivers):
    names = ["=1+1", "../x", "</script><img src=x onerror=alert(1)>", "007", "闸口"]
    table = rivers.assign(station=rivers["station"].map(dict(zip(rivers["station"].unique(), names, strict=True))))
    table.rename(columns={"CODMn": "@<b>x"}).assign(redox=-table["DO"]).to_csv("rivers.csv", index=False)
    assert cli("backtest", *FORECAST[1:], "--model", "persistence", "--test-from", "2016-06-01").exit_code == 0
    written = pd.read_csv("run/forecasts.csv", dtype={"station": str})
    assert set(written["station"]) == {"'=1+1", *names[1:]}
    assert written["forecast"].min() < 0
    page = (files / "run/report.html").read_text().split("</head>")[-1]
    assert "<img" not in page and "<b>x" not in page
    again = wqjax.backtest("rivers.csv", "quick.yaml", model="persistence", test_from="2016-06-01", out="run")
    assert set(again.forecasts["station"]) == set(names)


def test_select(cli, files):
    result = cli("select", "rivers.csv", "--target", "dissolved oxygen", "--out", "weights")
    assert result.exit_code == 0
    weights = pd.read_csv("weights/weights.csv").set_index("input")
    table = pd.read_csv("rivers.csv")[["DO", "pH", "CODMn"]]
    variation = table.std() / table.mean()
    expected = variation / variation.sum() * table.corr()["DO"].abs()
    assert weights["weight"].to_dict() == pytest.approx(expected.to_dict(), rel=1e-4)
    assert "heatmap" in (files / "weights/report.html").read_text().split("</head>")[-1]


def imported_by(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_help_needs_no_heavy_library():
    assert not {"jax", "pandas", "numpy"} & imported_by("import wqjax.cli")


def test_the_neural_path_needs_no_tree_or_excel_library(files):
    modules = imported_by("import wqjax; wqjax.forecast('rivers.csv', 'quick.yaml', out='run')")
    assert not {"xgboost", "imblearn", "openpyxl", "sklearn"} & modules


def test_a_finished_run_needs_no_checkpoints(cli, files):
    cli(*FORECAST)
    shutil.rmtree("run/checkpoints")
    assert "already finished" in cli(*FORECAST).output


def test_without_a_terminal_progress_goes_to_the_log(cli, files, monkeypatch):
    assert "Training: step" not in cli(*FORECAST).output
    monkeypatch.setattr("wqjax.progress.SECONDS_BETWEEN_LINES", 0)
    output = cli(*FORECAST[:-1], "slow").output
    assert "Training: step 5 of at most 40." in output and "\r" not in output


def test_svr_says_that_it_samples(cli, files):
    wqjax.simulate(stations=30, steps=130)[["station", "time", "DO"]].to_csv("rivers.csv", index=False)
    (files / "quick.yaml").write_text("{model: svr, horizon: 2, baseline: {C: 0.1, epsilon: 2}}")
    assert "svr trains on a random sample of 5000 of the" in cli(*FORECAST).output


@pytest.mark.parametrize("words", ["predict run exports", "inspect exports", "index exports --scheme gb3838"])
def test_no_output_replaces_a_file_of_an_input_folder(cli, files, words):
    cli(*FORECAST, "--model", "persistence")
    (files / "exports").mkdir()
    before = Path(shutil.copy("rivers.csv", "exports")).read_bytes()
    result = cli(*words.split(), "--out", "exports/rivers.csv", "--overwrite")
    assert (result.exit_code, "is an input" in result.stderr) == (2, True)
    assert (files / "exports/rivers.csv").read_bytes() == before


def test_select_leaves_a_runs_report_alone(cli, files):
    cli(*FORECAST, "--model", "persistence")
    assert "holds a run" in cli("select", "rivers.csv", "--out", "run", "--overwrite").stderr


def test_a_finished_run_lasts_until_its_replacement_is_finished(cli, files, monkeypatch):
    cli(*FORECAST, "--limit", "DO>=5")
    before, again = contents(files / "run"), [*FORECAST, "--seed", 1, "--overwrite"]
    with monkeypatch.context() as patch:
        patch.setattr("wqjax.report.forecasts.write_forecast_report", Mock(side_effect=KeyboardInterrupt))
        assert cli(*again).exit_code != 0
    assert before.items() <= contents(files / "run").items()
    assert cli("predict", "run", ".", "--out", "run/latest.csv").exit_code == 0
    (files / "run/latest.csv").unlink()

    assert "resuming after step" in cli(*again).output
    cli(*again, "--out", "fresh")
    assert {path.name for path in (files / "run").iterdir()} == {path.name for path in (files / "fresh").iterdir()}
    assert (files / "run/forecasts.csv").read_bytes() == (files / "fresh/forecasts.csv").read_bytes()
    assert "already finished" in cli(*again).output
