import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.features.examples import examples_at
from wqjax.features.sources import sources_of
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.model import Problem
from wqjax.reading import read_observations


@pytest.fixture(scope="module")
def driven():
    """`level` moves by yesterday's `push`. The rest is noise."""
    random = np.random.default_rng(0)
    push, idle, rain, sun = random.normal(size=(4, 4, 400))
    level = 100 + np.roll(push, 1, axis=1).cumsum(axis=1) + random.normal(0, 0.2, push.shape)
    index = pd.MultiIndex.from_product([list("abcd"), pd.date_range("2020", periods=400)], names=["station", "time"])
    columns = {"level": level, "push": push, "idle": idle, "rain_in": rain, "sun_in": sun}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index).reset_index()


@pytest.mark.parametrize(
    "settings",
    [{"model": "ridge"}, {"model": "ridge", "inputs.scaling": "standard"}, {"training": {"members": 2, "steps": 300}}],
    ids=["ridge", "plain scaling", "network"],
)
def test_importance_finds_the_driver(driven, settings):
    results = wqjax.forecast(driven, {"horizon": 1, "targets": "level", "inputs.past": ["push", "idle"]}, **settings)
    rises = results.importance.set_index("source")["error_rise"]
    assert rises["push"] > 0.5
    assert abs(rises["idle"]) < 0.1


@pytest.mark.parametrize("covariate", ["push", "idle", "rain_in", "sun_in"])
def test_a_covariates_source_covers_all_that_it_feeds_and_nothing_else(driven, covariate):
    config = ForecastConfig.resolve(
        {"horizon": 2, "inputs": {"past": ["push", "idle"], "future": ["rain_in", "sun_in"]}}
    )
    problem = Problem.of(read_observations(driven).table, pd.DataFrame(), config)
    # Other values for that covariate alone, with a gap that makes it stale.
    changed = driven.assign(**{covariate: (2 * driven[covariate] + 1).mask(driven.index % 400 // 20 == 5)})
    timeline = problem.encoder.encode(problem.encoder.panel(read_observations(changed).table), pd.DataFrame()).timeline
    before, after = problem.training.examples, examples_at(timeline, problem.training.time, problem.training.station)
    source = next(each for each in sources_of(timeline, problem.encoder.names) if each.name == covariate)
    for name in ("anchor", "common", "coming"):
        differs = (getattr(before, name) != getattr(after, name)).swapaxes(0, 1)
        assert np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1)).tolist() == source.columns[name]
