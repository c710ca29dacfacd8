"""The promises around the code: layers and shipped configs."""

import ast
import re
from pathlib import Path

import pytest

import wqjax
from wqjax.experiments.config import ExperimentConfig

ROOT = Path(__file__).parents[1]
# Each may import only those after it.
LAYERS = """cli jobs report plots experiments forecasting estimation indices baselines features engine models
reading data storage settings progress hardware hashing signatures text errors"""


def layers_imported(node):
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "a relative import would hide its layer"
        modules = [f"{node.module}.{each.name}" for each in node.names]
    else:
        modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
    # The public names load `jobs`.
    parts = [[*module.split("."), "jobs"][1] for module in modules if module.split(".")[0] == "wqjax"]
    return [part if part in LAYERS.split() else "jobs" for part in parts]


def test_imports_point_one_way():
    order, backwards = ["__init__", "__main__", *LAYERS.split()], []
    for path in (ROOT / "wqjax").rglob("*.py"):
        own = order.index(path.relative_to(ROOT / "wqjax").parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            backwards += [f"{path.name} imports {each}" for each in layers_imported(node) if order.index(each) < own]
    assert backwards == []


def test_the_engine_knows_no_water_and_imports_no_model():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "wqjax/engine").glob("*.py"))
    imported = set(re.findall(r"(?m)^\s*(?:from|import) wqjax\.(\w+)", sources))
    assert imported == {"engine", "errors", "hardware", "hashing", "progress", "signatures", "storage"}


def test_models_know_nothing_of_tables_or_files():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "wqjax/models").glob("*.py"))
    imported = set(re.findall(r"(?m)^\s*(?:from|import) (?:wqjax\.|(?=pandas|pathlib))(\w+)", sources))
    assert imported == {"models", "errors", "hardware", "hashing", "signatures"}


@pytest.mark.parametrize(
    "name", ["multi-task", "multi-task-quick", "weighting", "weighting-quick", "structures", "sweep", "ablation"]
)
def test_shipped_experiments_are_valid(name):
    entries = [each.entry for each in ExperimentConfig.resolve(ROOT / f"configs/{name}.yaml").contestants()]
    assert len([entry.config_at(point) for entry in entries for point in entry.points()]) > 9


def test_the_paper_preset_is_the_published_network():
    table = wqjax.simulate(stations=3, steps=60)[["station", "time", "pH", "DO", "CODMn", "NH3-N"]]
    model = wqjax.Forecaster(ROOT / "configs/paper.yaml", training={"epochs": 3}).fit(table).model
    network = model.predictor.architecture
    depths = {
        variable.name: depth for variable, (_, depth) in zip(model.encoder.variables, network.towers, strict=True)
    }
    assert depths == {"pH": 3, "DO": 3, "CODMn": 2, "NH3-N": 2}
    assert (network.window, network.channels, network.summaries, network.final_relu) == (10, 1, 0, True)
    assert model.history["step"].tolist() == [9, 18, 27]  # 44 training times, five to a batch


def test_no_output_of_the_paper_preset_starts_dead():
    """Behind the final ReLU, an output of zero would never learn."""
    table = wqjax.simulate(stations=3, steps=60)[["station", "time", "pH", "DO", "CODMn", "NH3-N"]]
    config = {"seeds": 4, "training": {"epochs": 1}}
    trials = wqjax.train(ROOT / "configs/paper.yaml", config, data=table).trials.query("model != 'persistence'")
    assert trials.query("variable != 'NH3-N'")["mape"].max() < 0.99  # forecasts of zero score 1
