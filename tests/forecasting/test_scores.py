import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference

import wqjax
from wqjax.data import Grid, Variable
from wqjax.forecasting import selection
from wqjax.forecasting.calibration.conformal import Calibration
from wqjax.forecasting.config import SelectionSettings
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.scoring.comparison import paired_skill
from wqjax.forecasting.scoring.metrics import score
from wqjax.forecasting.scoring.warnings import score_warnings
from wqjax.forecasting.warning.readings import Range, Readings
from wqjax.models.heads import KNOTS

RANDOM = np.random.default_rng(0)


def cells(observed, forecast, persistence, censored=0):
    columns = {"observed": observed, "forecast": forecast, "persistence": persistence, "censored": censored}
    table = pd.DataFrame(columns).assign(variable="x", origin=lambda t: t.index)
    return table.assign(**{f"q{q}": table["forecast"] + shift for q, shift in ((0.1, -1), (0.5, 0), (0.9, 1))})


def test_metrics_match_scikit_learn_and_scipy():
    y = np.append(RANDOM.uniform(1, 9, 199), 0)
    forecast, last = 0.9 * y + RANDOM.normal(0.2, 1, 200), y + RANDOM.normal(0, 2, 200)
    r = stats.pearsonr(y, forecast).statistic
    shifts = ((0.1, -1), (0.5, 0), (0.9, 1))
    expected = {
        "mae": reference.mean_absolute_error(y, forecast),
        "mse": reference.mean_squared_error(y, forecast),
        "rmse": reference.root_mean_squared_error(y, forecast),
        "mape": reference.mean_absolute_percentage_error(y[:-1], forecast[:-1]),
        "r2": r**2,
        "nse": reference.r2_score(y, forecast),
        "kge": 1 - np.linalg.norm([r - 1, forecast.std() / y.std() - 1, forecast.mean() / y.mean() - 1]),
        "pinball": np.mean([reference.mean_pinball_loss(y, forecast + shift, alpha=q) for q, shift in shifts]),
        "coverage_80": (abs(y - forecast) <= 1).mean(),
        "skill": 1 - reference.mean_absolute_error(y, forecast) / reference.mean_absolute_error(y, last),
    }
    assert score(cells(y, forecast, last), ["variable"]).iloc[0][list(expected)].to_dict() == pytest.approx(expected)


def test_a_forecast_within_a_bound_is_no_error():
    scores = score(cells([1, 1, 5, 5], [0.2, 1.5, 9, 3], 0, censored=[-1, -1, 1, 1]), ["variable"])
    assert scores["mae"].item() == pytest.approx((0.5 + 2) / 4)


def test_the_skill_interval_covers_the_true_skill_nine_times_in_ten():
    y = np.zeros(120 * 300)
    table = cells(y, RANDOM.normal(0, 1, y.size), RANDOM.normal(0, 2, y.size))
    scores = score(table.assign(variable=table.index // 120, origin=table.index % 120), ["variable"])
    assert ((scores["skill_low"] < 0.5) & (scores["skill_high"] > 0.5)).mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(("origins", "horizon", "stations"), [(20, 4, 1), (45, 4, 5), (100, 12, 3), (12, 1, 1)])
def test_on_random_walks_clearly_better_comes_one_time_in_twenty(origins, horizon, stations):
    """Each forecast drifts a little from persistence, and so gains or loses by luck alone. Stations move together."""
    random, trials = np.random.default_rng(0), 1_000
    shocks = random.normal(size=(trials, stations, origins + horizon)) + random.normal(
        size=(trials, 1, origins + horizon)
    )
    windows = np.lib.stride_tricks.sliding_window_view(shocks.cumsum(axis=-1), horizon + 1, axis=-1)
    changes = windows[..., 1:] - windows[..., :1]
    trial, _, origin, lead = np.indices(changes.shape).reshape(4, -1)
    errors = abs(changes.ravel() - 1e-3 * (lead + 1))
    skill = paired_skill(errors, abs(changes.ravel()), origin, trial, horizon)
    assert [(skill["low"] > 0).mean(), (skill["high"] < 0).mean()] == pytest.approx([0.05, 0.05], abs=0.022)


def test_skill_is_also_judged_against_the_best_simple_forecast():
    days, random = pd.date_range("2022", periods=400), np.random.default_rng(0)
    noise, weekly = random.normal(20, 1, 400), 20 + 5 * (days.day_of_week > 4) + random.normal(0, 0.3, 400)
    table = pd.DataFrame({"time": days, "noise": noise, "weekly": weekly})
    results = wqjax.backtest(table, model="climatology", horizon=1, test_from=days[300])
    scores = results.metrics.set_index("variable")
    assert scores.loc["noise", "skill_low"] > 0 >= scores.loc["noise", "skill_vs_best_low"]
    span = int(scores.loc["noise", "best_simple"].split()[2])
    rolling = abs(table["noise"] - table["noise"].rolling(span).median().shift())[300:].mean()
    same_weekday = np.median([weekly[300 - 7 * back : -7 * back] for back in range(1, 8)], axis=0)
    assert scores["best_simple_mae"].tolist() == pytest.approx([rolling, abs(weekly[300:] - same_weekday).mean()], 1e-4)
    assert scores.loc["weekly", "best_simple"] == "median of earlier weeks"
    assert results.metrics_by_lead["skill_vs_best"].tolist() == scores["skill_vs_best"].tolist()


def test_warning_scores():
    breach, chance = [True, True, False, False, False], [0.9, 0.2, 0.6, 0.1, 0.0]
    table = pd.DataFrame({"variable": "x", "breach": breach, "model": chance, "persistence": 0.0, "climatology": 0.4})
    table["tier"] = 1
    assert score_warnings(table[~table["breach"]])["brier"].isna().all()
    model = score_warnings(table).set_index("source").loc["model"]
    assert model["brier"] == pytest.approx(reference.brier_score_loss(breach, chance))
    assert model[["hits", "misses", "false_alarms"]].tolist() == [1, 1, 1]


def calibrated(medians, changes):
    knots = medians[..., None] + stats.norm.ppf(KNOTS)
    units, censored = np.ones(changes.shape[:2]), np.zeros(changes.shape)
    return Calibration.fit(knots, changes, censored, units, shrink=True, learned_widths=True).apply(knots)


def test_calibration_finds_each_variables_and_leads_width():
    deviations = np.array([[0.5, 1], [2, 4]])
    knots = calibrated(np.zeros((20_000, 2, 2)), RANDOM.normal(size=(20_000, 2, 2)) * deviations)
    np.testing.assert_allclose(knots[0], deviations[..., None] * stats.norm.ppf(KNOTS), rtol=0.08)


def test_a_useless_forecast_falls_back_to_persistence_and_a_good_one_stays():
    medians, noise = RANDOM.normal(size=(2, 4_000, 2, 1))
    kept = calibrated(medians, medians * [[1], [0]] + 0.5 * noise)[..., 3] / medians
    assert kept[0, :, 0] == pytest.approx([1, 0], abs=0.11)


def prediction(knots, variable):
    one = np.zeros(1, int)
    recent, reporting = Readings(*np.full((4, 1, 1, 1), np.nan)), np.ones((1, 1), bool)
    knots, doubts = np.reshape(knots, (1, 1, 1, 7)), np.zeros((1, 1), np.uint16)
    return Prediction(Grid(60), ("A",), (variable,), one, one, reporting, knots, recent, doubts)


@given(st.floats(0.001, 0.999))
def test_any_level_of_a_logistic_distribution_is_exact(level):
    truth = stats.logistic(5, 2)
    forecast = prediction(truth.ppf(KNOTS), Variable("x"))
    assert forecast.quantile(level).item() == pytest.approx(truth.ppf(level), abs=1e-4)
    chances = forecast.chances_beyond(0, Range(*truth.ppf([[level], [level]])))
    assert chances.ravel() == pytest.approx([level, 1 - level], abs=1e-4)


@given(st.lists(st.floats(-30, 30), min_size=7, max_size=7), st.lists(st.floats(0.001, 0.999), min_size=2))
def test_quantiles_are_ordered_and_physical(knots, levels):
    forecast = prediction(sorted(knots), Variable("pH", lower=0, upper=14))
    quantiles = [forecast.quantile(level).item() for level in sorted(levels)]
    assert [0, *quantiles, 14] == sorted([0, *quantiles, 14])
    assert not forecast.chances_beyond(0, Range(np.zeros(1), np.full(1, 14.0))).any()


def test_weights_match_the_papers_table_of_variation():
    variation = np.array([0.958, 0.194, 0.072, 0.462, 0.428, 0.427, 0.205, 0.775, 0.610])
    values = pd.DataFrame(10 * (1 + np.outer([-1, 0, 1], variation)))
    published = [0.232, 0.047, 0.017, 0.112, 0.104, 0.103, 0.050, 0.188, 0.148]
    np.testing.assert_allclose(selection.as_weights(selection.variation(values)), published, atol=6e-4)


def test_entropy_and_comprehensive_weights():
    values = pd.DataFrame(RANDOM.lognormal(size=(50, 3)), columns=list("abc"))
    divergence = 1 - stats.entropy(values - values.min()) / np.log(50)
    ranking = selection.rank_inputs(values, "entropy").query("target == 'a'").sort_values("input")
    expected = divergence / divergence.sum() * abs(np.corrcoef(values.T)[0])
    np.testing.assert_allclose(ranking["weight"], expected)


def test_the_default_threshold_gives_the_papers_input_lists():
    names = ["NH3-N", "Temp", "pH", "DO", "KMnO4", "TP", "TN", "Cond", "Turb"]
    weights_and_left_out = {
        "DO": ([0.091, 0.027, 0.014, 0.112, 0.053, 0.050, 0.003, 0.118, 0.052], {"TN"}),
        "NH3-N": ([0.232, 0.001, 0.007, 0.044, 0.022, 0.063, 0.022, 0.007, 0.003], {"Temp", "pH", "Cond", "Turb"}),
        "TN": ([0.104, 0.009, 0.003, 0.006, 0.057, 0.048, 0.050, 0.079, 0.022], {"Temp", "pH", "DO"}),
        "TP": ([0.142, 0.020, 0.007, 0.054, 0.015, 0.103, 0.023, 0.046, 0.049], {"pH"}),
    }
    for target, (weights, left_out) in weights_and_left_out.items():
        chosen = selection.chosen_inputs(pd.Series(weights, names, name=target), SelectionSettings().threshold)
        assert set(chosen) == set(names) - left_out
