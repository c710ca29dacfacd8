"""A fitted model on data that differs from what it was trained on."""

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.forecasting.static import read_static


@pytest.fixture(scope="module")
def fitted(rivers, quick):
    return wqjax.Forecaster(quick, limits=["CODMn<=4"]).fit(rivers.rename(columns={"CODMn": "CODMn (mg/L)"}))


def test_forecasts_keep_the_new_datas_weekday(fitted, rivers):
    tuesdays = rivers.assign(time=rivers["time"] + pd.Timedelta(days=1))
    forecasts = fitted.predict(tuesdays)
    assert set(forecasts["origin"]) == {tuesdays["time"].max()}
    np.testing.assert_allclose(forecasts["forecast"], fitted.predict()["forecast"], rtol=0.01)


def test_forecasts_and_limits_are_in_the_new_datas_names_and_units(fitted, rivers):
    name = "Permanganate index (ug/L)"
    table = rivers.assign(CODMn=1000 * rivers["CODMn"]).rename(columns={"CODMn": name})
    usual = fitted.predict().query("variable == 'CODMn (mg/L)'")
    for limits in ({}, {"limits": ["CODMn<=4000"]}):
        restated = fitted.predict(table, **limits).query("variable == @name")
        np.testing.assert_allclose(restated["q0.9"], 1000 * usual["q0.9"], rtol=1e-3)
        np.testing.assert_allclose(restated["p_breach"], usual["p_breach"], atol=1e-3)


def test_another_step_is_announced(fitted, rivers, caplog):
    fitted.predict(rivers[rivers["time"].isin(rivers["time"].unique()[::2])])
    assert "step is 14D and the model's is 7D" in caplog.text


def test_a_sensor_that_sends_only_faults_is_left_out(rivers):
    dead = (rivers["station"] == "simulated-01") & (rivers["time"] > "2017-01-01")
    results = wqjax.forecast(rivers.assign(DO=rivers["DO"].mask(dead, -9999)), model="persistence")
    series = "station == 'simulated-01' and variable == 'DO'"
    assert (len(results.forecasts.query(series)), len(results.left_out.query(series))) == (0, 1)


def test_a_raised_detection_limit_is_no_jump(fitted, rivers):
    coarse = rivers["CODMn"].astype(str).mask(rivers["time"] > "2017-05-01", "<50")
    assert fitted.predict(rivers.assign(CODMn=coarse)).query("variable == 'CODMn'")["forecast"].max() < 15


@pytest.mark.parametrize("last", ["", ",lat"])
def test_every_row_of_a_static_table_is_read(tmp_path, last):
    path = tmp_path / "stations.csv"
    path.write_text(f"Our sites\nstation,basin{last}\nA,Thames\nB,Thames\nC,Lea{last and ',51.3'}\n")
    assert read_static(path)["basin"].to_dict() == {"A": "Thames", "B": "Thames", "C": "Lea"}
