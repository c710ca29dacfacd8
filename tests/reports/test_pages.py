import json
import re

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.report.verdicts import on_skill


def text_of(path):
    page = path.read_text(encoding="utf-8").split("</head>")[-1]
    return re.sub(r"<[^>]+>", " ", re.sub(r"(?s)<script.*?</script>", "", page))


def test_a_forecast_opens_with_who_when_and_how_likely(steady, tmp_path):
    wqjax.forecast(steady, model="climatology", horizon=2, limits="DO>=5", out=tmp_path)
    opening = text_of(tmp_path / "report.html").split("Stations")[0]
    assert (
        "At risk of breaking a limit: 1 of 3 stations (low). Unknown, so not clear: 1 of 3 stations (gone)." in opening
    )
    assert "low: over 99% chance of DO (mg/L) below 5 mg/L on 2020-07-19" in opening
    assert "DO (mg/L) is unknown at gone: no usable reading since 2020-05-29." in opening
    assert "DO (mg/L): better than persistence" in opening


def test_a_forecast_with_no_risk_or_no_limit_says_so(steady, tmp_path):
    wqjax.forecast(steady, model="persistence", horizon=1, out=tmp_path)
    assert "No limit was given" in text_of(tmp_path / "report.html")
    wqjax.predict(tmp_path, steady, limits="DO<=15", report=tmp_path / "safe.html")
    assert "Unknown, so not clear: 1 of 3 stations (gone). Clear of every limit: 2 of 3" in text_of(
        tmp_path / "safe.html"
    )


@pytest.mark.parametrize(
    ("skill", "low", "high", "words"),
    [
        (0.2, 0.1, 0.3, "better than persistence, with 20.0% less error (10% to 30%)"),
        (-0.2, -0.3, -0.1, "WORSE than persistence, with 20.0% more error (10% to 30%)"),
        (0.02, -0.01, 0.05, "not clearly different"),
        (0.2, None, None, "too few forecasts"),
        (None, None, None, "never changed"),
    ],
)
def test_verdicts(skill, low, high, words):
    scores = pd.DataFrame({"variable": ["DO"], "skill": [skill], "skill_low": [low], "skill_high": [high]})
    assert words in on_skill(scores, [])[1]


def test_the_weekly_routine_is_one_command(cli, forecast_run, awkward, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "exports").mkdir()
    weekly = ["predict", forecast_run, "exports", "--out", "latest.csv", "--report", "latest.html", "--overwrite"]
    last = awkward["time"].max()
    for name, rows in (("earlier", awkward["time"] < last), ("newest", awkward["time"] == last)):
        awkward[rows].to_csv(f"exports/{name}.csv", index=False)
        assert cli(*weekly).exit_code == 0
        assert f"Forecast for {awkward['time'][rows].max() + pd.Timedelta(days=7):%F}" in text_of(
            tmp_path / "latest.html"
        )
    assert (tmp_path / "latest.csv").read_bytes() == (forecast_run / "forecasts.csv").read_bytes()
    assert text_of(tmp_path / "latest.html").split() == text_of(forecast_run / "report.html").split()

    alone = ["predict", forecast_run, "exports/newest.csv", "--out", "alone.csv", "--overwrite"]
    assert "covers only 1 step" in cli(*alone).output
    assert "is an input" in cli(*alone, "--report", "exports/newest.csv").stderr
    assert "the same file" in cli(*alone, "--report", "alone.csv").stderr


def test_a_report_of_1500_stations_holds_them_all_in_10_mb(tmp_path):
    table = wqjax.simulate(stations=1_500, steps=60)[["station", "time", "DO", "pH", "CODMn", "NH3-N"]]
    results = wqjax.forecast(table, model="persistence", horizon=4, limits="III", out=tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert len(page.encode()) < 10e6
    listed = json.loads(re.search(r'<script id="series" type="application/json">(.*?)</script>', page)[1])["stations"]
    assert {each["name"] for each in listed} == set(results.forecasts["station"])
    assert "NaT" not in text_of(tmp_path / "report.html")
    assert listed[0]["name"] == results.risks["station"][0]


def test_a_long_backtest_of_150_stations_fits_in_10_mb(tmp_path):
    wqjax.backtest(wqjax.simulate(150, 500), model="persistence", horizon=1, test_from="2016-01-04", out=tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 10e6


def test_a_backtest_counts_what_its_intervals_hold(rivers, tmp_path):
    results = wqjax.backtest(rivers, model="persistence", horizon=2, quantiles=[0.2, 0.8], refit_every=12, out=tmp_path)
    cells = results.forecasts.dropna()
    inside = cells["observed"].between(cells["q0.2"], cells["q0.8"]).groupby(cells["variable"]).mean()
    counted = results.intervals.query("nominal == 0.6").set_index("variable")["coverage"]
    assert counted.to_dict() == pytest.approx(inside.to_dict())
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(title in page for title in ("by variable", "Skill by lead", "Skill by station", "Calibration"))


def test_data_coverage(steady):
    gappy = steady.assign(**{"DO (mg/L)": steady["DO (mg/L)"].round(2).astype(str)}).drop(index=range(10, 30))
    gappy.loc[[0, 1], "DO (mg/L)"] = ["-9999", "<1"]
    low = wqjax.forecast(gappy, model="persistence").data_coverage.set_index("station").loc["low"]
    assert (low["first_reading"], low["last_reading"]) == (pd.Timestamp("2020-01-02"), pd.Timestamp("2020-07-18"))
    assert (low["steps"], low["censored"]) == (179, 1)
    np.testing.assert_allclose(low["share"], 179 / 199, atol=1e-4)
