import jax
import numpy as np
import pytest

from wqjax.engine.weights import Blueprint, flatten
from wqjax.models.heads import MEDIAN
from wqjax.models.network import Architecture, Inputs, Network
from wqjax.models.sharing import SHARING
from wqjax.models.towers import TOWERS

RANDOM = np.random.default_rng(0)
SHAPES = [(3, 6, 5, 2), (3, 5, 4), (3, 5, 3), (2, 4, 3, 5)]
INPUTS = Inputs(*(RANDOM.normal(size=shape).astype("f") for shape in SHAPES))


def network(sharing, towers):
    return Network(Architecture(sharing, towers, 8, 6, 2, 7, 2, 4), rng=RANDOM)


def with_random_weights(module):
    blueprint = Blueprint.of(module)
    weights = np.random.default_rng(1).normal(0, 0.3, blueprint.size).astype("f")
    return jax.jit(lambda inputs: blueprint.module(weights)(inputs))


@pytest.mark.parametrize("tower", TOWERS)
@pytest.mark.parametrize("sharing", SHARING)
def test_quantiles_are_ordered_and_only_sharing_structures_share(sharing, tower):
    forward = with_random_weights(network(sharing, ((tower, 1),) * 3))
    knots = np.asarray(forward(INPUTS))
    assert knots.shape == (7, 4, 3, 5)
    assert (np.diff(knots, axis=0) > 0).all()
    others_moved = forward(INPUTS._replace(window=INPUTS.window + np.float32([0, 1, 1])[:, None, None, None]))
    assert np.array_equal(others_moved[:, :, 0], knots[:, :, 0]) == (sharing in ("none", "direct"))


def test_towers_can_differ_by_task_and_stay_with_their_own():
    forward = with_random_weights(network("none", (("lstm", 1), ("mlp", 3), ("lstm", 1))))
    for task in range(3):
        moved = forward(INPUTS._replace(window=INPUTS.window + np.eye(3, dtype="f")[task][:, None, None, None]))
        assert (np.asarray(moved != forward(INPUTS)).any(axis=(0, 1, 3)) == np.eye(3)[task]).all()


def test_an_untrained_network_forecasts_persistence():
    assert not np.asarray(network("gated-hidden", (("mlp", 2),) * 3)(INPUTS)[MEDIAN]).any()


def test_weights_go_to_names_and_back():
    module = network("gate", (("gru", 2), ("cnn", 1), ("mlp", 1)))
    blueprint, weights = Blueprint.of(module), flatten(module)[None]
    named = blueprint.named(weights)
    np.testing.assert_array_equal(named["towers/0/layers/1/recurrent"][0], module.towers[0].layers[1].recurrent[...])
    np.testing.assert_array_equal(blueprint.joined(named), weights)
