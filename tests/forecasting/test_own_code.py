"""A user's module and loss, by name and as objects, and saved runs that name them."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from flax import nnx

import wqjax
from wqjax import InputError

MINE = """
from pathlib import Path
from flax import nnx
Path("imported").touch()

class Net(nnx.Module):
    def __init__(self, sizes, rngs):
        self.norm = nnx.BatchNorm(sizes.features, rngs=rngs)
        self.line = nnx.Linear(sizes.features, 7 * sizes.horizon, rngs=rngs)

    def __call__(self, inputs):
        outputs = self.line(self.norm(inputs.flat()))
        return outputs.reshape(*outputs.shape[:2], -1, 7)

def high(predictions, targets):
    return (predictions - targets - 3) ** 2
"""
QUICK = {"horizon": 1, "targets": "DO", "training": {"members": 1, "steps": 40, "refit": False, "learning_rate": 0.1}}


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_code.py").write_text(MINE)
    yield tmp_path
    sys.modules.pop("own_code", None)


def test_own_code_trains_and_a_saved_run_never_imports_it(mine, rivers):
    settings = {"model": "own_code:Net", "shrink": False, "training.loss": "own_code:high"}
    results = wqjax.forecast(rivers, QUICK, out="run", **settings)
    assert results.forecasts["forecast"].mean() > rivers.groupby("station")["DO"].last().mean() + 0.5
    net = sys.modules.pop("own_code").Net
    (mine / "imported").unlink()

    for opening in (lambda: wqjax.load("run"), lambda: wqjax.forecast(rivers, start_from="run")):
        with pytest.raises(InputError, match="imports no code that a run names"):
            opening()
    loaded = wqjax.load("run", model=net)
    pd.testing.assert_frame_equal(loaded.predict(rivers), results.forecasts)
    with pytest.raises(InputError, match="names own_code:high"):
        loaded.fine_tune(rivers)
    with pytest.raises(InputError, match="do not fit"):
        wqjax.load("run", model=lambda sizes, rngs: nnx.Linear(1, 1, rngs=rngs))
    assert not (mine / "imported").exists()


def test_an_edited_manifest_cannot_name_code(mine, rivers):
    wqjax.forecast(rivers, QUICK, model="own_code:Net", out="run")
    manifest = json.loads((mine / "run/run.json").read_text())
    manifest["settings"]["training"]["loss"], manifest["finished"] = "own_code:high", False
    (mine / "run/run.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="names own_code:high"):
        wqjax.forecast(rivers, QUICK, model="own_code:Net", out="run")


class Flat(nnx.Module):
    def __init__(self, sizes, rngs):
        self.level = nnx.Param(np.zeros(3, "f"))

    def __call__(self, inputs):
        return self.level[...]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "own_code:Absent"}, "Could not import own_code:Absent"),
        ({"model": "gated:mlp"}, "Did you mean gate:mlp"),
        ({"model": nnx.Linear}, "built as Net"),
        ({"model": Flat}, r"must give \(task, batch, lead\)"),
        ({"training.loss": "huber"}, "as in mine:huber"),
        ({"training.loss": lambda predictions, targets: (predictions - targets).mean()}, "elementwise"),
        ({"training.loss": lambda predictions: predictions}, r"training.loss must take \(predictions, targets\)"),
        ({"training.schedule": "optax:cosine_decay_schedule"}, r"training.schedule must take \(steps\)"),
    ],
)
def test_mistakes_are_explained(mine, rivers, settings, message):
    with pytest.raises(InputError, match=message):
        wqjax.forecast(rivers, QUICK, **settings)
