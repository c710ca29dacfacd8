"""Cycles, leaders and the linear forecast, on series whose make-up is known."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import wqjax
from wqjax.data.grid import DAY, HOUR, MINUTE
from wqjax.features import gappy
from wqjax.features.autoregression import fit_autoregressions
from wqjax.features.leaders import find_links
from wqjax.features.periods import calendar_periods, find_periods
from wqjax.forecasting.lags import Lags

BRIEF = {"members": 2, "steps": 50}


def walks(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape).cumsum(axis=0).astype("f")


def table_of(values, frequency, stations="ABCD", name="x"):
    index = pd.date_range("2022-01-03", periods=len(values), freq=frequency, name="time")
    wide = pd.DataFrame(
        values.astype(float).round(3), index, pd.Index(list(stations[: values.shape[1]]), name="station")
    )
    return wide.stack().rename(name).reset_index()


@given(st.integers(1, 200), st.floats(0.5, 0.999))
def test_a_decayed_sum_is_a_first_order_filter(steps, memory):
    terms = np.abs(walks(steps, 2, steps))
    np.testing.assert_allclose(gappy.decayed(terms, memory), lfilter([1], [1, -memory], terms), rtol=1e-4)


@pytest.mark.parametrize(
    ("seconds", "period"), [(HOUR, 12.4206012), (15 * MINUTE, 4 * 12.4206012), (DAY, 7), (HOUR, 168), (DAY, 11.3)]
)
def test_a_cycle_is_found(seconds, period):
    wave = period * np.sin(2 * np.pi * np.arange(3_000) / period)[:, None] / 4
    found = find_periods(walks(0, 3_000, 3) + wave, seconds)[len(calendar_periods(seconds, 3_000 * seconds)) :]
    assert found == [pytest.approx(period, rel=1e-3 if period == 11.3 else 1e-9)]


def test_chance_seldom_makes_a_cycle_or_a_leader():
    series = walks(1, 600, 100, 2)
    assert sum(len(find_periods(series[:, [station], 0], DAY)) > 3 for station in range(100)) <= 5
    assert len(find_links(series, 2, DAY)) <= 6


def test_the_linear_forecast_nears_the_best_possible():
    """Tomorrow's best forecast of this process is 0.6 of today's anomaly."""
    series = lfilter([1], [1, -0.6], np.random.default_rng(0).normal(size=(2_000, 3, 1)), axis=0).astype("f")
    regressions = Lags.fit(series[:1_000], 1, "ABC", DAY, ()).regressions("ABC")
    (fit,) = fit_autoregressions(series, np.ones(1, "f"), regressions, 2)
    time = np.arange(1_000, 1_998)
    forecasts, today = fit.of_stations(np.arange(3))(time, np.ones(998, int)), series[time, 1, 0]
    for lead in (1, 2):
        truth = series[time + lead, 1, 0]
        error = np.abs(today + forecasts.changes[:, lead - 1] - truth).mean()
        assert 0.99 < error / np.abs(0.6**lead * today - truth).mean() < 1.04
        assert forecasts.usual_error[:, lead - 1].mean() == pytest.approx(error, rel=0.1)


def test_a_tide_is_forecast():
    hours = np.arange(1_500)[:, None]
    tide = 3 * np.sin(2 * np.pi * hours / 12.42 + np.arange(2)) + np.random.default_rng(0).normal(0, 0.2, (1_500, 2))
    results = wqjax.backtest(table_of(20 + tide, "h"), horizon=24, stride=7, training=BRIEF)
    assert results.metrics["mae"].item() < 1.25 * 0.2 * np.sqrt(2 / np.pi)
    assert results.cycles["period_hours"].tolist() == [12.42]


@pytest.fixture(scope="module")
def river():
    """B is what A was three days before. C goes its own way."""
    source = 50 + walks(2, 703, 2)
    return table_of(np.c_[source[3:, 0], source[:-3, 0], source[3:, 1]], "D")


def test_an_upstream_station_is_found_and_used(river):
    results = wqjax.backtest(river, horizon=2, training=BRIEF)
    assert results.leaders[["station", "leading_station", "delay"]].values.tolist() == [["B", "A", 3]]
    skill = results.metrics_by_station.set_index("station")["skill"]
    assert skill["B"] > 0.6 and abs(skill["C"]) < 0.05


@pytest.mark.parametrize("text", ["station,upstream\nB,A\nB,C\n", "Site;Downstream\nA;B\nC;B\nB;\n"])
@pytest.mark.parametrize("flag", ["--upstream", "--static"])
def test_upstream_stations_can_be_stated(river, cli, tmp_path, text, flag):
    river.to_csv(tmp_path / "river.csv", index=False)
    (tmp_path / "network.csv").write_text(text)
    words = ["forecast", tmp_path / "river.csv", flag, tmp_path / "network.csv", "--out", tmp_path / "run"]
    assert cli(*words, "--model", "ridge", "--horizon", 1).exit_code == 0
    leaders = pd.read_csv(tmp_path / "run/leaders.csv")
    assert leaders[["station", "leading_station"]].values.tolist() == [["B", "A"], ["B", "C"]]
    assert leaders["delay"][0] == 3
    assert len(wqjax.predict(tmp_path / "run", river[river["station"] == "B"]).forecasts.dropna()) == 1


def test_upstream_stations_that_the_data_lacks_are_refused(river):
    with pytest.raises(wqjax.InputError, match="names two of the data's stations"):
        wqjax.forecast(river, static=pd.DataFrame({"station": ["A"], "upstream": ["Source"]}))
