import json

import pytest

import wqjax
from wqjax.experiments.period import Period


@pytest.fixture(scope="session")
def small():
    return {"horizon": 2, "training": {"members": 1, "steps": 20}, "network": {"width": 8}}


@pytest.fixture
def fitted(monkeypatch):
    """The model and seed of every trial that is fitted from now on."""
    seen, fit = [], Period.fit

    def watched(period, configs, checkpoints):
        seen.extend((config.model, config.seed) for config in configs)
        return fit(period, configs, checkpoints)

    monkeypatch.setattr(Period, "fit", watched)
    return seen


@pytest.fixture
def tasks(tmp_path):
    """Two tasks with gaps. The first has a fault in its test period, which counts like any other reading."""
    folder = tmp_path / "tasks"
    folder.mkdir()
    for seed, name in enumerate(["east", "west"]):
        table = wqjax.simulate(stations=3, steps=100, seed=seed)[["station", "time", "DO", "pH"]].dropna(subset="DO")
        times = sorted(table["time"].unique())
        table["station"] = "0" + table["station"].str[-2:]
        if name == "east":
            table.loc[table.index[table["time"] == times[80]][0], "DO"] = 700.0
        table.to_csv(folder / f"{name}.csv", index=False)
        task = {"data": f"{name}.csv", "step": "7D", "horizon": 2, "stride": 2, "test_from": times[60].isoformat()}
        (folder / f"{name}.json").write_text(json.dumps(task | {"downstream": {"001": "002"}}))
    return folder
