import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax.indices.doe import CLASSES
from wqjax.plots import against_observed, confusion, sensitivity

MODELS = {"model": "decision-tree", "compare": ["svr", "plain-forest"], "select": 0}


@pytest.fixture(scope="module")
def study(rivers):
    table = rivers[::4].rename(columns={"Phosphate (mg/L)": "<i>P</i>"})
    return wqjax.estimate(table, inputs=["<i>P</i>", "turbidity"], split=["station", "time"], **MODELS)


def test_each_split_and_regressor_has_a_panel_of_its_estimates(study):
    figure = against_observed(study.estimates)
    assert [note.text for note in figure.layout.annotations[:4]] == [
        f"{model}, {split}" for split in ("unseen stations", "later times") for model in ("decision-tree", "svr")
    ]
    dots, rows = figure.data[-2], study.estimates.query("split == 'time' and model == 'svr'")
    np.testing.assert_allclose(
        sorted(zip(dots.x, dots.y, strict=True)), sorted(rows[["observed", "index"]].values.tolist()), 1e-6
    )


def test_confusion_matrices_count_observed_down_and_estimated_across(study):
    panels, rows = confusion(study.classes).data, study.estimates.query("split == 'time' and model == 'plain-forest'")
    pairs = list(zip(rows["observed_class"], rows["class"], strict=True))
    assert len(panels) == 6
    np.testing.assert_array_equal(panels[-1].text, [[pairs.count((a, b)) for b in CLASSES] for a in CLASSES])


def test_sensitivity_draws_either_ranking(study):
    (bars,) = sensitivity(study.permutation).data
    assert bars.y[0] == "&lt;i&gt;P&lt;/i&gt;" and list(bars.x) == list(study.permutation["rise"])
    refits = pd.DataFrame({"among": "predictors", "without": ["10", "20"], "ratio": [1.5, 0.75]})
    (bars,) = sensitivity(refits).data
    assert list(bars.base + bars.x) == [1.5, 0.75]
    with pytest.raises(wqjax.InputError, match="permutation"):
        sensitivity(study.sensitivity)
