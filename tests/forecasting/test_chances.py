"""Stated chances come true: over a whole horizon, and on series that pile on a few values."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wqjax
from wqjax.forecasting.warning.paths import chance_of_any, fit_dependence
from wqjax.forecasting.warning.readings import Readings

WEEKS = pd.date_range("2018-01-01", periods=240, freq="7D")


def weekly(values):
    """From (station, week) values."""
    keys = pd.MultiIndex.from_product([[f"S{n}" for n in range(len(values))], WEEKS], names=["station", "time"])
    return pd.DataFrame({"x": np.ravel(values)}, keys).reset_index()


@pytest.mark.parametrize("lasting", [0, 0.8, 1])
def test_the_dependence_that_is_learned_gives_the_chance_of_any_breach(lasting):
    shocks, fresh = np.random.default_rng(0).normal(size=(2, 20_000, 24))
    errors = np.sqrt(lasting) * shocks.cumsum(axis=1) / np.sqrt(np.arange(1, 25)) + np.sqrt(1 - lasting) * fresh
    levels, below, above = stats.norm.cdf(errors), np.linspace(0, 0.06, 24), np.full(24, 0.01)
    stated = chance_of_any(below[None], above[None], fit_dependence(levels)).item()
    assert stated == pytest.approx(((levels < below) | (levels > 1 - above)).any(axis=1).mean(), abs=0.025)


def test_a_random_walks_horizon_and_its_onsets(tmp_path):
    random = np.random.default_rng(0)
    walks = random.normal(0, 1, (40, len(WEEKS))).cumsum(axis=1)
    walks = (100 + walks - walks[:, 190:191]).round(3)
    results = wqjax.backtest(weekly(walks), model="persistence", horizon=8, limits="x>=99", test_from=WEEKS[190])
    windows = np.lib.stride_tricks.sliding_window_view(walks[:, 189:] < 99, 9, axis=1)
    any_breach, sound = windows[..., 1:].any(axis=-1), ~windows[..., 0]
    for scores, seen in ((results.horizon_scores, any_breach), (results.onset_scores, any_breach[sound])):
        model = scores.set_index("source").loc["model"]
        assert model[["n", "breaches"]].tolist() == [seen.size, seen.sum()]
        assert model["stated"] == pytest.approx(seen.mean(), abs=0.04)
    assert results.onset_scores.set_index("source")["hits"]["persistence"] == 0 < model["hits"]

    risks = wqjax.forecast(weekly(walks), model="persistence", horizon=8, limits="x>=99").risks
    futures = random.normal(0, 1, (20_000, 8)).cumsum(axis=1)
    assert (risks["lowest"] - risks["latest"]).mean() == pytest.approx(np.median(futures.min(axis=1)), abs=0.3)
    assert (risks["highest"] - risks["latest"]).mean() == pytest.approx(np.median(futures.max(axis=1)), abs=0.3)
    assert (risks["p_any_breach"] >= risks["p_breach"]).all()
    sound = risks[~risks["in_breach"]]
    bands = pd.cut(sound["p_any_breach"], [0, 0.25, 0.5, 2], right=False, labels=["clear", "unknown", "at risk"])
    assert sound["status"].tolist() == bands.tolist()
    assert set(sound.query("status == 'unknown'")["reason"].str[:17]) == {"too close to call"}


def piled(kind):
    random = np.random.default_rng(1)
    smooth = random.normal(size=(50, len(WEEKS)))
    if kind == "zeros":
        return np.where(smooth > 1.1, random.integers(5, 300, smooth.shape), 0), "x<=0"
    if kind == "rounded":
        return (2 * (7.4 + 0.4 * smooth)).round() / 2, "x<=7.5"
    return np.where(smooth < 0.5, "<1.5", (1 + smooth).round(2).astype(str)), "x<=1.5"


@pytest.mark.parametrize("kind", ["zeros", "rounded", "censored"])
def test_chances_on_a_series_with_few_values_come_true(kind, tmp_path):
    values, limit = piled(kind)
    settings = {"model": "persistence", "horizon": 4, "limits": limit}
    bands = wqjax.backtest(weekly(values), settings, test_from=WEEKS[160]).reliability
    for _, rows in bands.groupby("span"):
        assert np.average(abs(rows["stated"] - rows["seen"]), weights=rows["n"]) < 0.1
        assert np.average(rows["stated"] - rows["seen"], weights=rows["n"]) == pytest.approx(0, abs=0.035)
    forecaster = wqjax.Forecaster(settings).fit(weekly(values))
    forecaster.save(tmp_path)
    pd.testing.assert_frame_equal(wqjax.load(tmp_path).predict(), forecaster.predict(weekly(values)))


def test_non_detects_do_not_narrow_the_intervals():
    levels = 1.0 + np.random.default_rng(2).normal(0, 0.2, (30, len(WEEKS)))
    values = np.where(levels < 0.9, "<0.9", levels.round(3).astype(str))
    forecasts = wqjax.backtest(weekly(values), model="climatology", horizon=1, limits="x<=0.95").forecasts
    assert (forecasts["q0.1"] == 0.9).mean() > 0.8
    assert forecasts["p_breach"].mean() == pytest.approx(stats.norm.sf(0.95, 1, 0.2), abs=0.06)


def test_a_spill_in_a_series_of_zeros_is_not_talked_down():
    values, _ = piled("zeros")
    values[0, -5:] = [900, 950, 870, 910, 890]
    forecasts = wqjax.forecast(weekly(values), model="persistence", horizon=1, limits="x<=400").forecasts
    assert (forecasts["p_breach"] > 0.8).tolist() == [True] + [False] * 49


@pytest.mark.parametrize(
    ("readings", "limit", "margin"),
    [
        ([7, 7.5, 8, 7.5], 7.5, 0.25),
        ([7.4, 7.5, 8, 7], 7.5, 0.05),
        ([20, 25, 40, 25], 25, 2.5),
        ([0, 0, 0, 100], 0, 0.5),
    ],
)
def test_the_resolution_comes_from_the_readings(readings, limit, margin):
    values = np.array([readings], np.float32)
    assert Readings(values, 0 * values, values, values).margin(np.array([limit])) == pytest.approx(margin)
