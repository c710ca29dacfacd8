import functools

import chex
import jax
import numpy as np
import optax
import pytest
from flax import nnx

from wqjax.engine import Stack
from wqjax.models.heads import MEDIAN
from wqjax.models.network import Architecture, Inputs, Network
from wqjax.models.sharing import SHARING
from wqjax.models.towers import TOWERS

RANDOM = np.random.default_rng(0)
SHAPES = [(3, 6, 5, 2), (3, 5, 4), (3, 5, 3), (2, 4, 3, 5)]
INPUTS = Inputs(*(RANDOM.normal(size=shape).astype("f") for shape in SHAPES))


def network(sharing, towers, dropout=None):
    return Network(Architecture(sharing, towers, 8, 6, 2, 7, 2, 4), dropout=dropout, rngs=nnx.Rngs(0))


def with_random_weights(module):
    random = np.random.default_rng(1)
    nnx.update(module, jax.tree.map(lambda x: random.normal(0, 0.3, x.shape).astype("f"), nnx.state(module, nnx.Param)))
    return functools.partial(nnx.jit(Network.__call__), module)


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


def test_weights_go_to_one_vector_and_back():
    module = network("gate", (("gru", 2), ("cnn", 1), ("mlp", 1)))
    stack = Stack.of([module])
    np.testing.assert_array_equal(stack.arrays["towers/0/layers/1/recurrent"][0], module.towers[0].layers[1].recurrent)
    np.testing.assert_equal(stack.structure.unravel(stack.structure.ravel(stack.arrays)), stack.arrays)


@pytest.mark.parametrize("sharing", SHARING)
def test_dropout_acts_in_every_structure(sharing):
    forward = with_random_weights(network(sharing, (("mlp", 1),) * 3, dropout=0.5))
    assert not np.allclose(forward(INPUTS), forward(INPUTS))


def test_a_network_is_built_under_jit_and_learns_in_a_plain_flax_loop():
    def build():
        return network("gated-hidden", (("mlp", 1),) * 3, dropout=0.1)

    module = nnx.jit(build)()
    chex.assert_trees_all_close(nnx.state(module, nnx.Param), nnx.state(build(), nnx.Param), atol=1e-6)
    optimizer = nnx.Optimizer(module, optax.adam(0.02), wrt=nnx.Param)

    @nnx.jit
    def step(module, optimizer):
        loss, gradient = nnx.value_and_grad(lambda module: ((module(INPUTS)[MEDIAN] - 1) ** 2).mean())(module)
        optimizer.update(module, gradient)
        return loss

    losses = [step(module, optimizer) for _ in range(40)]
    assert losses[0] == 1 and losses[-1] < 0.1
