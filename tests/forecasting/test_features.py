from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wqjax
from wqjax.features import catalogue, gappy
from wqjax.features import examples as building
from wqjax.features.examples import examples_at
from wqjax.features.seasons import Cycle, Seasons
from wqjax.features.windows import Window, targets
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.model import Problem
from wqjax.reading import read_observations

pytestmark = pytest.mark.filterwarnings("ignore:.*(All-NaN|empty slice)")


def problem(table, **settings):
    return Problem.of(read_observations(table).table, pd.DataFrame(), ForecastConfig.resolve(settings))


def one_series(values, name="NH3-N"):
    return pd.DataFrame({"time": pd.date_range("2024-01-01", periods=len(values)), name: values})


@given(st.lists(st.floats(-1e3, 1e3) | st.just(np.nan), min_size=1, max_size=30))
def test_gappy_statistics_match_numpy(numbers):
    values = np.array([numbers])
    np.testing.assert_allclose(gappy.mean(values), np.nanmean(values, 1), atol=1e-9)
    expected = np.nanquantile(values, [0.25, 0.5], axis=1, method="midpoint").T
    np.testing.assert_allclose(gappy.quantiles(values, 0.25, 0.5), expected, atol=1e-9)


@given(st.floats(1, 30), st.integers(0, 4), st.integers(0, 99), st.integers(1, 40))
def test_earlier_cycles_never_reach_past_the_origin(period, reach, origin, leads):
    series = np.where(np.arange(100) > origin, 1e6, 1).astype("f").reshape(-1, 1, 1)
    earlier = Seasons(series, Cycle(period, False), reach).earlier(np.array([origin]), np.array([0]), leads)
    assert set(np.nan_to_num(earlier, nan=1).ravel()) == {1}


@pytest.mark.parametrize("step", ["4h", "7D", "1M"])
def test_features_come_from_the_past_alone(step):
    """Later values are changed, and later steps are cut off: a leak from either would move a feature."""
    timeline = problem(wqjax.simulate(4, 150, step), inputs={"past": ["flow"]}).dataset.timeline
    leaders = np.array([[[1, 0]], [[0, 5]], [[-1, -1]], [[2, 3]]])
    timeline = replace(timeline, regressions=tuple(each._replace(leaders=leaders) for each in timeline.regressions))
    for origin in (7, 8, 63, 100):
        later = np.arange(150)[:, None, None] > origin
        others = [timeline.series[: origin + 1], np.where(later, 2 * timeline.series[::-1] + 1, timeline.series)]
        time, station = np.full(4, origin), np.arange(4)
        whole = examples_at(timeline, time, station)
        for changed in (examples_at(replace(timeline, series=series), time, station) for series in others):
            for name in whole._fields[3:]:
                np.testing.assert_array_equal(getattr(whole, name), getattr(changed, name), name)


def test_a_saved_model_and_the_prior_know_their_features_by_name(rivers, quick, tmp_path, monkeypatch):
    untrained = {"members": 1, "steps": 5, "learning_rate": 1e-9, "validation": 0}
    monkeypatch.setattr("wqjax.forecasting.training.prior.OWN_SHARE", 0)
    usual = wqjax.Forecaster(quick, model="none:mlp", training=untrained).fit(rivers)
    usual.save(tmp_path)

    monkeypatch.setitem(catalogue.CONTEXT, "new", lambda past: past.recent.scale)
    monkeypatch.setattr("wqjax.forecasting.config.ALL", ("new", *catalogue.ALL[::-1]))
    pd.testing.assert_frame_equal(wqjax.load(tmp_path).predict(rivers), usual.predict())
    refitted = wqjax.Forecaster(quick, model="none:mlp", training=untrained).fit(rivers)
    assert refitted.model.encoder.features[:2] == ("new", catalogue.ALL[-1])
    pd.testing.assert_frame_equal(refitted.predict(), usual.predict(), rtol=1e-3)


def test_features_can_be_left_out_and_an_unknown_one_is_refused(rivers):
    encoder = problem(rivers, inputs={"features": ["-linear_*"]}).encoder
    assert encoder.lags is None and "median_12" in encoder.features and "linear_bias" not in encoder.features
    with pytest.raises(wqjax.InputError, match="Did you mean median_12"):
        wqjax.Forecaster(inputs={"features": ["median12"]})


def test_features_do_not_depend_on_the_size_of_blocks(rivers, monkeypatch):
    usual = problem(rivers).training.examples
    monkeypatch.setattr("wqjax.features.timeline.BLOCK_CELLS", 800)
    monkeypatch.setattr(building, "CHUNK_CELLS", 10_000)
    for small, large in zip(problem(rivers).training.examples, usual, strict=True):
        np.testing.assert_allclose(small, large, atol=1e-5)


def test_gaps_and_validation_steps_carry_no_weight_in_training():
    values = np.arange(40.0) + 1
    values[[10, 11]] = np.nan
    training = problem(one_series(values, "x"), horizon=3).training
    examples, rows = training.examples, training.train_rows
    wanted = targets(examples, rows)
    steps = examples.time[rows] + np.arange(1, 4)[:, None]
    counted = np.asarray(wanted.weight[:, 0]) > 0
    assert set(steps[counted]) == set(range(1, training.split)) - {10, 11}
    restored = examples.anchor[rows, 0] + examples.scale[rows, 0] * wanted.value[:, 0]
    np.testing.assert_allclose(restored[counted], steps[counted] + 1, rtol=1e-5)


@pytest.mark.parametrize(("gaps", "expected"), [("hold", [2, 2, 2, 8, 8]), ("interpolate", [2, 4, 6, 8, 8])])
@pytest.mark.parametrize("on_cpu", [True, False])
def test_the_papers_fill_gaps_without_looking_past_the_origin(gaps, expected, on_cpu, monkeypatch):
    monkeypatch.setattr("wqjax.features.windows.on_cpu", lambda: on_cpu)
    values = [1, 2, np.nan, np.nan, 8, np.nan, 100, *range(20)]
    timeline = problem(one_series(values, "x"), horizon=1, inputs={"scaling": "none"}).dataset.timeline
    examples = examples_at(timeline, np.array([5]), np.array([0]))
    window = Window(5, squash=False, gaps=gaps).inputs(examples, np.array([0])).window
    np.testing.assert_allclose(window.ravel(), expected)
