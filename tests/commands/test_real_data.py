import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import wqjax

TWO_MEMBERS = {"training": {"members": 2, "steps": 400}}
BRIEF = {"horizon": 1, "training": {"members": 1, "steps": 10, "refit": False}}


@pytest.mark.parametrize("name", ["china-short", "china-long", "neon", "zhakou"])
def test_the_yardstick_accepts_a_backtest_that_beats_persistence(shared, name, tmp_path):
    task_file = shared / f"yardstick/tasks/{name}.json"
    task = json.loads(task_file.read_text())
    protocol = {key: task[key] for key in ("horizon", "test_from", "stride")}
    results = wqjax.backtest(task_file.with_name(task["data"]), TWO_MEMBERS, **protocol, out=tmp_path)
    scorer = [sys.executable, shared / "yardstick/score.py", task_file, tmp_path / "forecasts.csv"]
    scores = json.loads(subprocess.run(scorer, capture_output=True, text=True, check=True).stdout)
    assert scores["mae_ratio"] < 1
    assert scores["mae_ratio"] == pytest.approx(np.exp(np.log(1 - results.metrics["skill"]).mean()), abs=1e-3)
    assert (70765 in set(results.suspects["value"])) == (name == "zhakou")


def test_every_station_is_forecast_or_named(shared):
    table = pd.read_csv(shared / "data/china-weekly.csv", parse_dates=["time"])
    recent = set(table["station"][table["time"] > table["time"].max() - pd.Timedelta(weeks=10)])
    results = wqjax.forecast(table, model="persistence", horizon=4, static=shared / "data/china-stations.csv")
    assert set(results.forecasts["station"]) == recent
    assert set(results.left_out["station"]) == set(table["station"]) - recent


@pytest.mark.parametrize(
    "name",
    [
        "exports/usgs-instantaneous.rdb",
        "exports/usgs-daily.rdb",
        "exports/ysi-exo-sonde.xlsx",
        "exports/hobo-logger.csv",
        "zhakou-2020.csv",
    ],
)
def test_exports_are_forecast_near_their_last_readings(shared, name):
    table = wqjax.read(shared / "data" / name)
    forecasts = wqjax.forecast(table, BRIEF).forecasts.set_index("variable")["forecast"]
    recent = table.groupby("variable")["value"].agg(last="last", spread=lambda values: np.ptp(values.tail(50)))
    assert len(forecasts) >= 2
    assert ((forecasts - recent["last"]).abs() <= recent["spread"] + 1e-2 * recent["last"].abs())[forecasts.index].all()
