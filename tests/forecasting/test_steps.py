"""Series that are sampled at different rates, and horizons given as durations."""

import numpy as np
import pandas as pd
import pytest

import wqjax

END = "2023-06-27 10:00"


def series(station, variable, level, step, count, end=END):
    values = np.random.default_rng(0).normal(level, level / 30, count).round(3)
    times = pd.date_range(end=end, periods=count, freq=step)
    return pd.DataFrame({"station": station, "time": times, "variable": variable, "value": values})


@pytest.fixture(scope="module")
def mixed():
    """An hourly sonde with monthly laboratory phosphorus, and two stations that are visited weekly."""
    grabs = [series("low", "DO", 3.5, "7D", 60), series("high", "DO", 9, "7D", 60)]
    return pd.concat([series("sonde", "DO", 8, "h", 1_200), series("sonde", "TP", 0.4, "MS", 40), *grabs])


def leads(forecasts):
    return forecasts.groupby(["station", "variable"])["time"].nunique().to_dict()


def test_each_series_is_forecast_at_its_own_step_and_saved(mixed, tmp_path):
    results = wqjax.forecast(mixed, model="persistence", horizon="7D", limits=["DO>=5", "TP<=0.2"], out=tmp_path)
    expected = {("sonde", "DO"): 168, ("sonde", "TP"): 1, ("low", "DO"): 1, ("high", "DO"): 1}
    assert leads(results.forecasts) == expected
    at_risk = results.risks.query("status == 'at risk'")
    assert set(zip(at_risk["station"], at_risk["variable"], strict=True)) == {("low", "DO"), ("sonde", "TP")}
    assert set(results.validation["time_step"]) == {"1h", "7D", "1M"}
    for forecasts in (wqjax.load(tmp_path).predict(), wqjax.predict(tmp_path, mixed).forecasts):
        pd.testing.assert_frame_equal(forecasts, results.forecasts)
    newcomer = series("new", "DO", 2, "7D", 20)
    assert leads(wqjax.predict(tmp_path, newcomer).forecasts) == {("new", "DO"): 1}


def test_networks_at_two_steps_fit_and_fine_tune(mixed, tmp_path):
    table = mixed.query("station == 'sonde'")
    settings = {"horizon": 1, "training": {"members": 1, "steps": 5, "refit": False}}
    first = wqjax.forecast(table, settings, network={"towers": {"TP": {"depth": 2}}}, out=tmp_path)
    tuned = wqjax.forecast(table, start_from=tmp_path)
    assert leads(first.forecasts) == leads(tuned.forecasts) == {("sonde", "DO"): 1, ("sonde", "TP"): 1}


def test_a_backtest_scores_each_step(mixed, tmp_path):
    results = wqjax.backtest(mixed, model="persistence", horizon=1, limits="DO>=5", out=tmp_path)
    assert results.metrics.set_index("time_step")["n"].to_dict() == {"7D": 2 * 12, "1h": 240, "1M": 8}
    assert len(wqjax.load(tmp_path).models) == 3


def test_a_sonde_that_stopped_is_unknown_and_a_short_record_is_not_lost(mixed):
    table = pd.concat([mixed.query("station != 'sonde'"), series("sonde", "DO", 8, "h", 200, end="2023-06-20")])
    table = pd.concat([table, series("yearly", "DO", 2, "364D", 6)])
    risks = wqjax.forecast(table, model="persistence", limits="DO>=5").risks.set_index("station")
    assert risks["status"].to_dict() == {"low": "at risk", "yearly": "at risk", "sonde": "unknown", "high": "clear"}
    assert risks["reason"]["sonde"] == "no usable reading since 2023-06-20"


def test_a_covariate_does_not_set_the_step(mixed):
    table = pd.concat([mixed.query("station == 'low'"), series("low", "flow", 5, "D", 420)])
    assert wqjax.Forecaster(model="persistence", inputs={"past": ["flow"]}).fit(table).model.encoder.grid.step == "7D"


def test_numpy_numbers_are_settings_and_fractions_of_a_step_are_not(rivers, tmp_path):
    numbers = {"horizon": np.int64(2), "stride": np.int64(3), "seed": np.int32(1), "quantiles": np.array([0.25])}
    forecasts = wqjax.backtest(rivers, model="persistence", out=tmp_path, **numbers).forecasts
    assert set(np.diff(forecasts["origin"].unique())) == {np.timedelta64(21, "D")} and "q0.25" in forecasts
    for name, value in (("stride", 1.5), ("refit_every", 0), ("horizon", 1.5), ("horizon", "soon")):
        with pytest.raises(wqjax.InputError, match=name):
            wqjax.backtest(rivers, model="persistence", **{name: value})


def test_a_visit_after_the_sondes_export_is_not_misdated():
    sondes = [series(name, "DO", 8, "h", 100, end="2023-06-25") for name in "ABC"]
    risks = wqjax.forecast(
        pd.concat([*sondes, series("low", "DO", 3, "7D", 30)]), model="persistence", limits="DO>=5"
    ).risks
    assert risks["status"].tolist() == ["at risk", "unknown", "unknown", "unknown"]


def test_a_spell_of_dense_readings_does_not_set_the_step(cli, tmp_path):
    campaign = series("low", "DO", 3, "h", 500, end="2021-06-01")
    table = pd.concat([campaign, series("low", "DO", 3, "7D", 70), series("brief", "DO", 8, "h", 20)])
    forecaster = wqjax.Forecaster(model="persistence").fit(table)
    assert [model.encoder.grid.step for model in forecaster.models] == ["7D"]
    table.to_csv(tmp_path / "data.csv", index=False)
    output = cli("inspect", tmp_path / "data.csv").output
    assert "Time step 7D" in output and "Time step 1h" in output


def test_a_class_counts_the_indicators_of_every_step(mixed):
    """The sonde's oxygen is of class I, and its monthly phosphorus of class V."""
    table = mixed.assign(value=mixed["value"].mask(mixed["variable"] == "TP", mixed["value"] * 0.87))
    classes = wqjax.forecast(table, model="persistence", limits="III").classes.query("station == 'sonde'")
    assert classes[["class", "deciding", "missing"]].to_numpy().tolist() == [["V", "TP", ""]] * 24
