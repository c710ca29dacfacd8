import json
import runpy
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.experiments import printing

FIGURES = ["mae_ratio", "rmse_ratio", "pinball_ratio", "coverage_80"]
QUICK_TREES = {"model": "quantile-xgboost", "baseline": {"depths": [2], "rounds": 15, "learning_rate": 0.3}}


def cells_of(tasks, name):
    """Every scored cell, with the last value of the ten steps before it, in plain pandas."""
    task = json.loads((tasks / f"{name}.json").read_text())
    table = pd.read_csv(tasks / task["data"], parse_dates=["time"], dtype={"station": str})
    wide = table.pivot(index="time", columns="station").asfreq("7D").rename_axis(columns=["variable", "station"])
    parts = [
        pd.DataFrame({"observed": wide.iloc[row + lead], "last": wide.ffill(limit=9).iloc[row]}).assign(
            origin=wide.index[row], time=wide.index[row + lead]
        )
        for row in range(wide.index.get_loc(task["test_from"]) - 1, len(wide) - 2, 2)
        for lead in (1, 2)
    ]
    return pd.concat(parts).dropna().reset_index()


def forecasts_of(run, task, model):
    trial = wqjax.load_results(run).tasks.set_index(["task", "model"])["trial"][task, model]
    return wqjax.load_results(run / "trials" / trial).forecasts


def test_a_suite_scores_our_models_and_a_file_alike(cli, tasks, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    for name in ("east", "west"):  # half of persistence's error, in every cell
        cells = cells_of(tasks, name)
        cells.assign(forecast=(cells["observed"] + cells["last"]) / 2).to_csv(theirs / f"{name}.csv", index=False)
    words = ["benchmark", tasks, "--models", "persistence,climatology", "--out", run := tmp_path / "run"]
    assert cli(*words).exit_code == 0
    assert "Adding to the trials" in cli(*words, "--forecasts", f"<b>50%_|={theirs}").output
    table = pd.read_csv(run / "tasks.csv")
    assert list(table)[:7] == ["task", "model", *FIGURES, "seconds"] and (table["seconds"] > 0).all()
    ratios = table.pivot(index="task", columns="model", values="mae_ratio")
    np.testing.assert_allclose(ratios[["persistence", "<b>50%_|"]], [[1, 0.5]] * 2, rtol=1e-5)
    assert table.query("model == '<b>50%_|'")[FIGURES[2:]].isna().all(axis=None)

    cells = cells_of(tasks, "east").merge(forecasts_of(run, "east", "climatology").drop(columns="observed"))
    misses = {level: cells["observed"] - cells[f"q{level}"] for level in (0.1, 0.5, 0.9)}
    pinball = sum(np.maximum(level * miss, (level - 1) * miss) for level, miss in misses.items()) / 3
    naive = cells["observed"] - cells["last"]
    terms = [misses[0.5].abs(), misses[0.5] ** 2, 2 * pinball, naive.abs(), naive**2]
    mae, mse, loss, naive_mae, naive_mse = (each.groupby(cells["variable"]).mean() for each in terms)
    expected = [np.sqrt(each.prod()) for each in (mae / naive_mae, np.sqrt(mse / naive_mse), loss / naive_mae)]
    inside = ((misses[0.1] >= 0) & (misses[0.9] <= 0)).groupby(cells["variable"]).mean().mean()
    found = table.query("task == 'east' and model == 'climatology'")[FIGURES].iloc[0]
    np.testing.assert_allclose(found, [*expected, inside], rtol=1e-5)

    overall = pd.read_csv(run / "overall.csv").set_index("model")
    np.testing.assert_allclose(overall["mae_ratio"], np.sqrt(ratios.prod())[overall.index])
    assert overall.iloc[0][["rank", "best_rank", "worst_rank", "wins"]].tolist() == [1, 1, 1, 2]
    assert len(pd.read_csv(run / "pairs.csv")) == 6 and len(pd.read_csv(run / "overall-pairs.csv")) == 3
    assert r"\<b\>50%_\|" in (run / "ranking.md").read_text() and r"50\%\_" in (run / "ranking.tex").read_text()
    assert "<b>50%" not in (run / "report.html").read_text()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda cells: cells[1:], "has no forecast for 1 of the"),
        (lambda cells: pd.concat([cells, cells[:1]]), "twice"),
        (lambda cells: cells.drop(columns="origin"), "it has no column origin"),
        (lambda cells: cells.assign(time="soon"), "cannot be read as forecasts"),
    ],
)
def test_a_file_must_forecast_every_cell_once(cli, tasks, tmp_path, spoil, message):
    spoil(cells_of(tasks, "west").assign(forecast=1.0)).to_csv(theirs := tmp_path / "theirs.csv", index=False)
    result = cli("benchmark", tasks / "west.json", "--models", "none", "--forecasts", theirs, "--out", tmp_path / "run")
    assert result.exit_code == 2 and message in result.stderr and not (tmp_path / "run").exists()


def test_a_bad_task_is_named(cli, tasks, tmp_path):
    assert "east.json sets horizon" in cli("benchmark", tasks, "horizon=3", "--out", tmp_path / "run").stderr
    (tasks / "notes.json").write_text('{"data": "east.csv"}')
    assert "notes.json is not a task (horizon" in cli("benchmark", tasks, "--out", tmp_path / "run").stderr


def test_an_earlier_cut_in_a_process_of_its_own_never_reaches_the_test(tasks, tmp_path):
    wqjax.benchmark(tasks / "west.json", models="climatology", earlier=True, isolate=True, out=tmp_path / "run")
    times = sorted(pd.read_csv(tasks / "west.csv", parse_dates=["time"])["time"].unique())
    forecasts = forecasts_of(tmp_path / "run", "west", "climatology")
    assert forecasts["origin"].min() == times[44] and forecasts["time"].max() < times[60]


def test_the_yardstick_is_scored_as_its_own_scorer_does(shared, tmp_path):
    task = shared / "yardstick/tasks/chesapeake.json"
    found = wqjax.benchmark(task, models="seasonal-naive", out=tmp_path).tasks.iloc[0]
    score = runpy.run_path(shared / "yardstick/score.py")["score"]
    expected = score(task, forecasts_of(tmp_path, "chesapeake", "seasonal-naive"))[0]
    assert found[FIGURES].to_dict() == pytest.approx({name: expected[name] for name in FIGURES}, abs=1e-4)


def test_boosting_learns_a_tide_and_reads_nothing_after_its_origin(tmp_path):
    hours, noise = np.arange(900), np.random.default_rng(0).normal(0, 0.05, 900)
    times = pd.date_range("2020-01-01", periods=900, freq="h")
    table = pd.DataFrame({"station": "a", "time": times, "salinity": 20 + np.sin(2 * np.pi * hours / 12.42) + noise})
    config = {"models": [QUICK_TREES], "horizon": 6, "stride": 7, "test_from": times[800].isoformat()}
    runs = {"same": table, "changed": table.assign(salinity=table["salinity"] + 0.3 * (hours > 850))}
    for name, rows in runs.items():
        rows.to_csv(tmp_path / "tide.csv", index=False)
        assert wqjax.benchmark(tmp_path / "tide.csv", config, out=tmp_path / name).tasks["mae_ratio"].item() < 0.3
        runs[name] = forecasts_of(tmp_path / name, "tide", "quantile-xgboost")
    same = runs["same"]["forecast"] == runs["changed"]["forecast"]
    assert same.equals(runs["same"]["origin"] <= times[850])


class LastValuePipeline:
    """Stands in for Chronos-2."""

    from_pretrained = classmethod(lambda cls, name, device_map: cls())

    def predict_quantiles(self, contexts, horizon, levels, batch_size):
        lasts = [pd.DataFrame(each).ffill(axis=1).to_numpy()[:, -1] for each in contexts]
        return [each[:, None, None] + np.zeros((horizon, 1)) + np.array(levels) - 0.5 for each in lasts], None


class LastValueForecast:
    """Stands in for neuralforecast."""

    def __init__(self, models, freq):
        self.horizon = models[0]

    def fit(self, table, val_size):
        assert table.notna().all(axis=None) and set(table["available_mask"]) == {0, 1}

    def predict(self, table):
        last = table.groupby("unique_id").last().reset_index()
        parts = [last[["unique_id"]].assign(ds=n, mid=last["y"], low=last["y"] - 0.4) for n in range(self.horizon)]
        return pd.concat(parts).assign(high=lambda rows: rows["mid"] + 0.4)


def test_the_heavy_peers_are_given_the_right_series(tasks, monkeypatch):
    stand_ins = {
        "chronos": {"Chronos2Pipeline": LastValuePipeline},
        "neuralforecast": {"NeuralForecast": LastValueForecast, "models": SimpleNamespace(NHITS=lambda h, w, **_: h)},
        "neuralforecast.losses.pytorch": {"MQLoss": dict},
    }
    for name, content in stand_ins.items():
        monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
        vars(module).update(content, __spec__=ModuleSpec(name, None))
    found = wqjax.benchmark(tasks / "west.json", models=["chronos-2", "neuralforecast"], hold_out="station").tasks
    cells = cells_of(tasks, "west")
    inside = ((cells["observed"] - cells["last"]).abs().round(4) <= 0.4).groupby(cells["variable"]).mean().mean()
    np.testing.assert_allclose(found[["mae_ratio", "coverage_80"]], [[1, inside]] * 2, rtol=1e-4)
    monkeypatch.setitem(sys.modules, "chronos", None)
    with pytest.raises(wqjax.InputError, match="pip install chronos-forecasting"):
        wqjax.benchmark(tasks, models="chronos-2")


def test_the_estimators_of_the_index_have_a_suite(doe_rivers, tmp_path):
    models, split = ["decision-tree", "tuned-forest", "plain-forest"], "station"
    found = wqjax.benchmark(doe_rivers, index=True, models=models, split=split, out=tmp_path)
    assert found.overall["model"].tolist() == ["tuned-forest", "decision-tree", "plain-forest"]
    assert found.tasks["macro_F1"].notna().all() and found.overall["rank"].isna().tolist() == [False, False, True]
    study = wqjax.estimate(doe_rivers, model="decision-tree", compare=[], select=0, split=split)
    mae = study.metrics.set_index("model")["MAE"]
    assert found.tasks["mae_ratio"][1] == pytest.approx(mae["decision-tree"] / mae["training-mean"])
    assert len(wqjax.predict(tmp_path, doe_rivers)) == len(doe_rivers)


def test_a_name_that_looks_like_a_number_is_printed_as_it_is():
    table = pd.DataFrame({"model": ["007", "1e3"], "mae": [0.5, np.nan]})
    assert [line.replace(" ", "") for line in printing.markdown(table).splitlines()[2:]] == ["|007|0.500|", "|1e3||"]
