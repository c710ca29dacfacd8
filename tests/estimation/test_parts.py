import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from wqjax import InputError
from wqjax.estimation.distribution import LEVELS, Histograms, calibrated, fit_calibration
from wqjax.estimation.history import History
from wqjax.estimation.importance import shuffle_each
from wqjax.estimation.metrics import by_class, class_errors, index_errors
from wqjax.estimation.published import oversample
from wqjax.estimation.settings import EstimateSettings
from wqjax.estimation.study import plan_holdouts


def holdout(table, **options):
    return plan_holdouts(table, EstimateSettings.resolve(options))[0]


def sides(found):
    return [found.scored.keys.iloc[rows] for rows in found.split]


def test_the_default_split_is_by_station_or_with_few_stations_by_time(rivers):
    train, test = sides(holdout(rivers))
    assert set(test["station"]) == {"00", "05"} and len(train) == 480
    train, test = sides(holdout(rivers[rivers["station"] < "03"]))
    assert train["time"].max() < test["time"].min() == pd.Timestamp("2019-01-01")


def test_a_random_split_keeps_replicates_together(rivers):
    train, test = sides(holdout(pd.concat([rivers, rivers.assign(pH=7.01)]), split="random"))
    assert (len(train), len(test)) == (960, 240) and train.merge(test).empty


def test_an_empty_side_is_refused(rivers):
    with pytest.raises(InputError, match="0 to test on"):
        holdout(rivers, test_from="2030-01-01")


def test_nothing_that_gives_the_index_away_is_a_predictor_unless_named(rivers):
    extra = {
        "DO (mg/L)": rivers["DO (%)"] / 11,
        "lab9": np.log(rivers["BOD (mg/L)"]),
        "WQI 2010": rivers.index % 7,
    }
    table = rivers.assign(**extra)
    others = ["Phosphate (mg/L)", "Turbidity (NTU)", "Zinc (ug/L)"]
    assert list(holdout(table).inputs) == others
    assert list(holdout(table, probe=["DO", "month"]).inputs) == [*others, "DO (mg/L)", "month"]
    with pytest.raises(InputError, match="'nitrate' is not a variable"):
        holdout(table, inputs=["nitrate"])


def test_an_earlier_models_estimates_are_not_predictors(rivers):
    """They saw the test samples, yet can be too rough to count as restating the index."""
    rough = np.log(rivers["BOD (mg/L)"]) + np.random.default_rng(0).normal(0, 0.5, len(rivers)) + 5
    table = rivers.assign(**dict.fromkeys(["q0.1", "q0.5", "p_I", "p_II", "p_III", "p_IV", "p_V", "SI_BOD"], rough))
    assert list(holdout(table).inputs) == ["Phosphate (mg/L)", "Turbidity (NTU)", "Zinc (ug/L)"]


def test_a_users_own_column_named_like_a_chance_is_a_predictor(rivers):
    assert "p_V" in holdout(rivers.rename(columns={"Phosphate (mg/L)": "p_V"})).inputs


@pytest.mark.parametrize("split", ["random", "time", "station"])
def test_no_test_sample_reaches_what_a_model_learns_from(rivers, split):
    before = holdout(rivers, split=split)
    changed = rivers.copy()
    changed.iloc[before.split.test, 2:] *= 1.3
    after = holdout(changed, split=split)
    train, test = before.split
    np.testing.assert_array_equal(after.features(train), before.features(train))
    np.testing.assert_array_equal(after.scored.index[train], before.scored.index[train])
    assert (after.features(test)[0] != before.features(test)[0]).all()


def visits(station, values, start="2020-01-01"):
    keys = [[station], pd.date_range(start, periods=len(values))]
    return pd.DataFrame({"x": values}, pd.MultiIndex.from_product(keys, names=["station", "time"]))


def test_usual_levels_are_fading_means_of_the_stations_earlier_visits():
    history = History(pd.concat([visits("a", [1e3, 1e4, 1e5]), visits("b", [1.0] * 9)]))
    usual = history.usual(pd.concat([visits("a", [7.0, 8.0], "2020-01-04"), visits("new", [5.0])]))[:, 0]
    assert usual[0] == pytest.approx(10 ** np.average([3, 4, 5], weights=2 ** (np.arange(3) / 8)), rel=1e-5)
    assert usual[1] < usual[0] and np.isnan(usual[2])


@given(st.lists(st.floats(0, 1e4), min_size=5, max_size=12), st.integers(0, 4))
def test_usual_levels_ignore_the_present_and_the_future(values, now):
    history = History(visits("other", [1.0, 2.0]))
    changed = values[:now] + [value + 100 for value in values[now:]]
    np.testing.assert_array_equal(*(history.usual(visits("a", each))[: now + 1] for each in (values, changed)))


def test_calibration_widens_overconfident_histograms():
    edges, truth = np.linspace(-8, 8, 161), np.random.default_rng(0).normal(3, 2, 4000)
    histograms = Histograms(np.tile(np.diff(norm.cdf(edges)), (4000, 1)), edges, np.full(4000, 3.0))
    assert histograms.quantile(np.full(4000, 0.9))[0] == pytest.approx(3 + 1.2816, abs=0.01)
    level = np.interp(0.9, LEVELS, fit_calibration(histograms.below(truth)))
    assert histograms.quantile(np.full(4000, level))[0] == pytest.approx(3 + 2 * 1.2816, abs=0.15)


@given(st.lists(st.sampled_from([0.0, 1e-9, 0.3, 0.5, 1 - 1e-9, 1.0]), min_size=1, max_size=40))
def test_tied_ranks_make_no_jump_in_a_chance(ranks):
    table, ties = fit_calibration(np.array(ranks)), np.unique(ranks)
    rise = calibrated(ties + 1e-9, table) - calibrated(ties - 1e-9, table)
    assert ((rise >= 0) & (rise < 2e-5)).all()
    assert calibrated(np.array([0.0, 1.0]), table) == pytest.approx([0, 1], abs=1e-9)


@pytest.mark.parametrize("samples", [300, 5000])
def test_shuffling_a_linear_models_input_costs_its_weight_times_root_two_deviations(samples):
    inputs, usual = np.random.default_rng(0).normal(size=(2, samples, 3))
    inputs[::2, 0] = np.nan

    def predict(values, levels):
        return 2 * np.nan_to_num(values[:, 0]) + 3 * (values[:, 1] + levels[:, 1])

    table = shuffle_each(predict, ["gappy", "whole", "unused"], inputs, usual, predict(inputs, usual), 0)
    # Only the half of the samples that have the gappy input change.
    gappy, whole = 2 * np.nanstd(inputs[:, 0]), 3 * 2**0.5 * (inputs + usual)[:, 1].std()
    assert list(table["variable"]) == ["whole", "gappy", "unused"]
    assert list(table["rise"]) == pytest.approx([whole, gappy, 0], rel=0.06)


def test_metrics_by_hand():
    errors = index_errors(np.array([10.0, 20, 30]), np.array([13.0, 20, 26]))
    assert errors == pytest.approx({"MAE": 7 / 3, "MSE": 25 / 3, "RMSE": (25 / 3) ** 0.5, "R2": 1 - 25 / 200})
    observed, estimated = np.array([0, 0, 0, 1, 4]), np.array([0, 0, 1, 1, 1])
    assert class_errors(observed, estimated) == pytest.approx({"accuracy": 0.6, "macro_F1": (0.8 + 0.5) / 3})
    first = by_class(observed, estimated).iloc[0]
    assert list(first[["precision", "recall", "as_I", "as_II"]]) == pytest.approx([1, 2 / 3, 2, 1])


@pytest.mark.parametrize("clustered", [False, True])
def test_oversampling_copes_with_tiny_classes(clustered):
    classes = np.repeat([0, 1, 2, 3], [80, 30, 3, 1])
    inputs = np.random.default_rng(0).normal(size=(len(classes), 2)) + 20 * classes[:, None]
    grown, grown_classes, notes = oversample(inputs, classes, clustered, 0)
    assert (np.bincount(grown_classes)[:3] >= 80).all()
    assert abs(grown - 20 * grown_classes[:, None]).max() < 5
    assert notes[0] == "class III has 3 samples, so SMOTE uses 2 neighbours"
    assert notes[-1] == "class IV has one sample and is not oversampled"


def test_kmeans_smote_reports_its_fallback():
    classes = np.repeat([0, 1], [200, 8])
    _, grown, notes = oversample(np.random.default_rng(0).normal(size=(208, 2)), classes, True, 0)
    assert notes == ["no cluster holds enough of class II, which gets plain SMOTE"] and len(grown) == 400


def test_a_short_record_is_validated_in_periods_of_time(rivers):
    found = holdout(rivers[rivers["time"] < "2017"], split="time")
    spans = found.scored.keys.groupby(found.groups)["time"].agg(["min", "max"])
    assert len(spans) == 12 and (spans["min"].iloc[1:].to_numpy() > spans["max"].iloc[:-1].to_numpy()).all()
