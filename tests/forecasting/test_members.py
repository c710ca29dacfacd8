"""What the members start from, and that every origin reaches them."""

import itertools

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.features import training_set
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.model import Problem
from wqjax.forecasting.training.batching import Batching
from wqjax.forecasting.training.design import design
from wqjax.forecasting.training.fitting import engine_arguments
from wqjax.reading import read_observations


def problem(table, **settings):
    return Problem.of(read_observations(table).table, pd.DataFrame(), ForecastConfig.resolve({"horizon": 2}, settings))


def test_no_two_members_of_any_seeds_start_alike(rivers):
    """With `none`, the prior covers every weight."""
    each = problem(rivers, model="none:mlp", training={"members": 5})
    configs = [each.config.model_copy(update={"seed": seed}) for seed in (0, 1, 4)]
    architecture = design(each.config, each.dataset.targets, each.training)
    stack = engine_arguments(configs, architecture, Batching(each.training, each.config.training, pretrained=True))[
        "module"
    ]
    assert len(np.unique(stack.structure.ravel(stack.arrays), axis=0)) == 15


@pytest.fixture
def little_memory(monkeypatch):
    """Room for 256 of the rivers' 600 or so origins."""
    monkeypatch.setattr(training_set, "RESIDENT_BYTES", 0)
    monkeypatch.setattr(training_set, "PART_BYTES", 0)


@pytest.mark.parametrize("settings", [{"batch": 8}, {"batch": 2, "batch_of": "times"}], ids=str)
def test_shards_go_through_every_origin_that_trains_and_no_other(rivers, little_memory, settings):
    table = rivers.query("station != 'simulated-02' or time > '2016'")
    each = problem(table, training=settings | {"steps": 10})
    training = each.training
    arguments = Batching(training, each.config.training, pretrained=True).arguments(refit=False)
    shards = [arguments["data"].load(number) for number in range(8)]
    rows = arguments["train_rows"].ravel()
    seen = [
        (time, station)
        for shard in shards
        for time, station, weight in zip(shard.time[rows], shard.station[rows], shard.weight[rows], strict=True)
        if weight.any()
    ]
    present = ~np.isnan(training.timeline.series[: training.split]).all(axis=2)
    expected = set(map(tuple, np.argwhere(present[:-1] & present[1:])))
    epoch = seen[: training.train_count]
    assert len(training.time) == 256 < len(epoch) == len(set(epoch))
    assert expected <= set(epoch) == set(seen) and max(time for time, _ in seen) == training.split - 2
    for one, other in itertools.pairwise(shards):
        assert [array.shape for array in one] == [array.shape for array in other]
        assert (other.time[arguments["validation_rows"]] + 1 >= training.split).all()


def test_a_streamed_network_learns(rivers, quick, little_memory):
    settings = {"training": {"batch": 16, "steps": 60, "learning_rate": 0.01}, "network.width": 16}
    results = wqjax.backtest(rivers, quick, **settings)
    assert set(results.history["stage"]) == {"train", "refit"}
    assert results.metrics["skill"].mean() > 0.05  # it starts as persistence
