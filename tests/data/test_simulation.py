import numpy as np
import pandas as pd
import pytest

from wqjax import read, simulate
from wqjax.data import infer_grid


def test_the_seed_decides_the_table():
    pd.testing.assert_frame_equal(simulate(seed=3), simulate(seed=3))
    assert not simulate(seed=3).equals(simulate(seed=4))


def test_it_looks_like_an_export():
    table = simulate()
    spans = table.groupby("station")["time"].agg(["min", "max"])
    assert spans.index.str.startswith("simulated-").all()
    assert (spans.nunique() > 1).all()
    assert 0 < table["DO"].isna().mean() < 0.05
    assert (table["NH3-N"] == "<0.02").any()
    assert table["DO"].corr(table["temperature"]) < -0.6


def test_storms_travel_downstream():
    flow = simulate(stations=2, steps=1000, step="1D").pivot(index="time", columns="station", values="flow")
    upstream, downstream = (np.log(flow[name]).diff() for name in flow)
    assert upstream.shift(1).corr(downstream) > 0.5 > downstream.shift(1).corr(upstream)


def test_warmth_and_ph_peak_in_the_afternoon():
    table = simulate(steps=480, step="1h")
    by_hour = table.groupby(table["time"].dt.hour)[["temperature", "pH"]].mean()
    assert by_hour.idxmax().between(13, 17).all()


@pytest.mark.parametrize("step", ["15min", "4h", "7D", "1M"])
def test_any_step(step):
    assert infer_grid(read(simulate(stations=2, steps=30, step=step))).step == step
