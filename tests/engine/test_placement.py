from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest
from flax import nnx

from wqjax import engine
from wqjax.engine import placement

CARD = SimpleNamespace(platform="gpu")


@pytest.fixture(autouse=True)
def with_a_card(monkeypatch):
    monkeypatch.setattr(placement, "available_devices", lambda: [CARD])
    named = jax.config.values["jax_platforms"]
    jax.config.update("jax_platforms", None)
    yield
    jax.config.update("jax_platforms", named)


def test_a_job_goes_to_the_card_once_a_core_would_take_longer_than_it_does_to_start():
    matrix = np.ones((100, 100), np.float32)
    even = placement.SECONDS_TO_START * placement.OPERATIONS_PER_CORE_SECOND / (2 * 100**3)

    def platform(calls):
        return placement.devices_for(lambda x: x @ x, (matrix,), calls, members=1, rows=100)[0].platform

    assert (platform(0.9 * even), platform(1.1 * even)) == ("cpu", "gpu")
    jax.config.update("jax_platforms", "cuda")
    assert platform(1) == "gpu"


def test_a_small_training_and_its_forecasts_never_touch_the_card():
    x = np.random.default_rng(0).normal(size=(64, 2)).astype(np.float32)
    result = engine.fit(
        lambda rngs: nnx.Linear(2, 2, rngs=rngs),
        lambda net, x: (net(x) - x) ** 2,
        x,
        optimizer=optax.sgd(0.3),
        steps=50,
    )
    np.testing.assert_allclose(engine.apply(result.stack, lambda net, x: net(x), x, mean=True), x, atol=1e-3)
