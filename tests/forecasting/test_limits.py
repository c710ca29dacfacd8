"""Limits by tier and by station, and on the DOE index."""

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.data import Variable
from wqjax.forecasting.warning.limits import resolve_limits
from wqjax.indices.objectives import Objective

VARIABLES = [Variable("溶解氧", "DO", "mg/L"), Variable("Ammonia", "NH3-N", "µg/L"), Variable("pH", "pH")]
NAIVE = {"model": "persistence", "horizon": 2}


def tiers(*given, station="A"):
    limits = resolve_limits(given, VARIABLES, "river")
    return [
        f"{each.variable.indicator} {each.tier} {each.ends_at(station).name}:{each.ends_at(station)}" for each in limits
    ]


def test_two_ends_are_one_limit_and_two_on_one_side_are_tiers():
    assert tiers("pH>=6", "pH<=9") == tiers("6<=pH<=9", "pH>=6") == ["pH 1 :≥ 6 and ≤ 9"]
    assert tiers("do>=2", "DO>=5") == ["DO 1 :≥ 5", "DO 2 :≥ 2"]
    assert tiers("act: pH<=10", "watch: pH>=6", "watch: pH<=9") == ["pH 1 watch:≥ 6 and ≤ 9", "pH 2 act:≤ 10"]
    assert tiers("class iii", "DO>=5.5") == ["DO 1 :≥ 5.5", "DO 2 :≥ 5", "NH3-N 1 :≤ 1000", "pH 1 :≥ 6 and ≤ 9"]


def test_a_stations_own_limit_replaces_the_usual_one_of_its_tier():
    given = "watch: DO>=5", "act: DO>=2", Objective("DO", 7, station="A", tier="watch"), Objective("DO", 3, station="B")
    assert tiers(*given, station="A (bottom)") == ["DO 1 watch:≥ 7", "DO 2 act:≥ 2"]
    assert tiers(*given, station="B") == ["DO 1 :≥ 3", "DO 2 :"]
    assert tiers(*given, station="C") == ["DO 1 watch:≥ 5", "DO 2 act:≥ 2"]


@pytest.mark.parametrize("given", [["DO=5"], ["zinc<=1"], ["VI"], ["pH>=9", "pH<=6"], ["DOE II"], ["DOE V"]])
def test_bad_limits_are_refused(given):
    with pytest.raises(wqjax.InputError):
        tiers(*given)


def test_a_file_of_limits_serves_forecast_predict_and_backtest(tmp_path):
    weeks, random = pd.date_range("2022-01-03", periods=80, freq="7D"), np.random.default_rng(0)
    levels = {"01": 6, "02": 6, "03": 4, "04": 1}
    table = pd.concat(
        pd.DataFrame({"station": name, "time": weeks, "DO (mg/L)": random.normal(level, 0.1, 80).round(2)})
        for name, level in levels.items()
    )
    file = tmp_path / "limits.csv"
    file.write_text("station,variable,lower,tier\n,DO,5,watch\n,DO,2,act\n01,DO,7,watch\ntypo,DO,7,\n")
    results = wqjax.forecast(table, NAIVE, limits=file, out=tmp_path / "run")
    scores = wqjax.backtest(table, NAIVE, limits=str(file)).horizon_scores.query("source == 'model'")
    assert (scores["breaches"] / scores["n"]).tolist() == [3 / 4, 1 / 4] and not scores["misses"].any()
    file.unlink()
    micrograms = table.assign(**{"Oxygen (ug/L)": 1_000 * table["DO (mg/L)"]}).drop(columns="DO (mg/L)")
    for risks in (results.risks, wqjax.predict(tmp_path / "run", micrograms).risks):
        grave = risks[risks["status"] != "clear"]
        first, *watched, last = grave["station"] + grave["tier_name"]
        assert (first, sorted(watched), last) == ("04act", ["01watch", "03watch", "04watch"], "typo")
    chances = results.forecasts.groupby("station")[["p_breach", "p_breach_2"]].mean().round()
    assert chances.to_numpy().tolist() == [[1, 0], [0, 0], [1, 0], [1, 1]]


def test_a_limit_on_the_doe_index_or_its_class(doe_rivers, tmp_path):
    results = wqjax.forecast(doe_rivers, NAIVE, limits=["DOE class II", "WQI>=60"], targets="pH", out=tmp_path)
    latest = wqjax.score(doe_rivers).groupby("station")["index"].last()
    risks = results.risks.set_index(["lower", "station"]).sort_index()
    np.testing.assert_allclose(risks.loc[76.5, "latest"], latest, atol=0.006)
    assert risks.loc[60, "in_breach"].tolist() == (latest < 60).tolist()
    assert {"at risk", "clear"} <= set(risks["status"])
    pd.testing.assert_frame_equal(wqjax.predict(tmp_path, doe_rivers).risks, results.risks)
    assert set(wqjax.predict(tmp_path, doe_rivers.drop(columns="BOD (mg/L)")).risks["status"]) == {"unknown"}
    scores = wqjax.backtest(doe_rivers, NAIVE, limits="DOE II").warning_scores.set_index("source")
    assert scores.loc["model", "brier"] < 0.25


def test_a_stuck_input_leaves_the_index_unknown(doe_rivers):
    stuck = doe_rivers.assign(**{"DO (%)": doe_rivers["DO (%)"].mask(doe_rivers.index >= 580, 71.37)})
    risks = wqjax.forecast(stuck, NAIVE, limits="WQI>=5").risks.set_index("station")
    assert risks.loc["09", "status"] == "unknown" and "stuck" in risks.loc["09", "reason"]
    forecasts = wqjax.backtest(stuck, NAIVE, limits="WQI>=5").forecasts.query("variable == 'DOE index'")
    assert set(forecasts["station"][forecasts["p_breach"].isna()]) == {"09"}
