import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

from wqjax.experiments.significance import compare, compare_over_tasks


def errors(random, origins, stations, models, overlap=1, memory=0.0, together=0.0, lasting=0.0, seeds=1, luck=0.0):
    """Losses of equally good models, which share most of their error and so are hard to tell apart."""

    def noise():
        shocks = random.normal(size=(origins + 50, stations, 2)) + together * random.normal(size=(origins + 50, 1, 1))
        return signal.lfilter(np.ones(overlap), [1, -memory], shocks, axis=0)[50:]

    index = pd.MultiIndex.from_product(map(range, (origins, stations, 2)), names=["origin", "station", "variable"])
    shared, found = noise(), {}
    for model in range(models):
        own = np.abs(shared + 0.5 * noise()) * np.exp(lasting * random.normal(size=(stations, 1))) * [1, 100]
        found[str(model)] = [pd.Series(own.ravel() * np.exp(luck * random.normal()), index) for _ in range(seeds)]
    return found


def share_significant(runs=25, models=6, worse=1.0, **world):
    random, tables = np.random.default_rng(0), []
    for _ in range(runs):
        losses = errors(random, models=models, **world)
        losses["0"] = [each * worse for each in losses["0"]]
        tables.append(compare(losses, world.get("overlap", 1)))
    pairs = pd.concat(tables)
    return (pairs[(pairs["model"] == "0") | (worse == 1)]["p_value"] < 0.05).mean()


WORLDS = {
    "independent": {"origins": 60, "stations": 10},
    "one station, overlapping horizons": {"origins": 120, "stations": 1, "overlap": 4},
    "stations err together, for long spells": {"origins": 120, "stations": 10, "memory": 0.7, "together": 2},
    "each model suits some stations": {"origins": 60, "stations": 10, "lasting": 0.2},
    "seeds differ": {"origins": 60, "stations": 10, "seeds": 3, "luck": 0.05},
}


@pytest.mark.parametrize("world", WORLDS)
def test_equal_models_are_seldom_told_apart_and_unequal_ones_usually(world):
    assert share_significant(**WORLDS[world]) < 0.09
    assert share_significant(runs=5, worse=1.5, **WORLDS[world]) > 0.7


def test_the_ratio_is_a_geometric_mean_over_the_variables_that_both_forecast():
    (losses,) = errors(np.random.default_rng(0), 40, 4, 1)["0"]
    first = losses.index.get_level_values("variable") == 0
    models = {"a": [losses], "b": [losses * np.where(first, 2, 8)], "c": [3 * losses[first]], "d": [losses]}
    pairs = compare(models, 1).set_index(["model", "against"])
    np.testing.assert_allclose(pairs.loc["a", "mae_ratio"], [1 / 4, 1 / 3, 1])
    assert pairs.loc[("a", "d"), "p_value"] == 1
    assert compare(models, 20)["p_value"].isna().all()  # 40 origins hold two independent horizons


def test_over_tasks_it_is_students_paired_test_with_holms_correction():
    logs = pd.DataFrame(np.random.default_rng(0).normal([0, 1, 3], size=(6, 3)), columns=list("abc"))
    pairs = compare_over_tasks(logs)
    expected = np.array([stats.ttest_rel(logs[a], logs[b]).pvalue for a, b in ("ab", "ac", "bc")])
    np.testing.assert_allclose(pairs["p_value"], expected)
    np.testing.assert_allclose(np.sort(pairs["p_holm"]), np.maximum.accumulate(np.sort(expected) * [3, 2, 1]))
    interval = stats.ttest_rel(logs["a"], logs["b"]).confidence_interval()
    np.testing.assert_allclose(pairs.loc[0, ["low", "high"]].astype(float), np.exp(interval))
