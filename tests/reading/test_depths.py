import numpy as np
import pandas as pd
import pytest

from wqjax import read
from wqjax.forecasting.static import StaticFeatures, read_static

WEEKS = pd.date_range("2024-01-01 10:00", periods=12, freq="7D")


def lake(depths_of, seconds_apart=0, times=WEEKS):
    """Oxygen is 10 less the depth's rank at its visit, and 1 at the deepest."""
    rows = [
        (
            "Lake",
            time + pd.Timedelta(seconds=rank * seconds_apart),
            depth,
            1 if depth == max(depths) else 10 - rank / 10,
        )
        for number, time in enumerate(times)
        for depths in [depths_of(number)]
        for rank, depth in enumerate(depths)
    ]
    return pd.DataFrame(rows, columns=["station", "time", "depth (m)", "DO"])


def means(table):
    assert set(table["variable"]) == {"DO"}
    pd.testing.assert_frame_equal(read(table), table)
    return table.groupby("station")["value"].mean().round(2).to_dict()


@pytest.mark.parametrize("sway", [0, 0.15])
@pytest.mark.parametrize("seconds_apart", [0, 120])
def test_fixed_depths_are_a_series_each(sway, seconds_apart):
    table = read(lake(lambda week: np.array([0.5, 5, 12]) + sway * np.sin(week * 2.0), seconds_apart))
    assert means(table) == {"Lake (0.5 m)": 10, "Lake (5 m)": 9.9, "Lake (12 m)": 1}


@pytest.mark.parametrize("seconds_apart", [0, 20])
def test_a_profile_gives_its_surface_and_its_bottom(seconds_apart):
    rows = lake(lambda week: np.linspace(0.2, 10 + 0.37 * week, 15), seconds_apart)
    table = read(rows)
    assert means(table) == {"Lake (surface)": 10, "Lake (middle)": 9.3, "Lake (bottom)": 1}
    assert (len(table), table["time"].nunique()) == (len(rows), len(WEEKS))


def test_a_cast_that_stopped_short_has_no_bottom():
    table = read(lake(lambda week: np.linspace(0.2, 3 if week == 5 else 10 + 0.37 * week, 15)))
    assert table["station"].value_counts()[["Lake (surface)", "Lake (bottom)"]].tolist() == [12, 11]


@pytest.mark.parametrize("step", ["15min", "1h", "7D"])
def test_a_sondes_own_depth_record_splits_nothing(step):
    times = pd.date_range("2024-01-01", periods=200, freq=step)
    hours = (times - times[0]) / pd.Timedelta(hours=1)
    assert means(read(lake(lambda row: [3 + 1.5 * np.sin(hours[row] / 1.98)], times=times))) == {"Lake": 1}


def test_depths_visited_on_different_days_stay_apart():
    assert set(read(lake(lambda week: [[0.5], [12]][week % 2]))["station"]) == {"Lake (0.5 m)", "Lake (12 m)"}


def test_depths_in_words_and_in_feet(cells):
    text = "site,date,where,DO\nA,2024-01-01,Surface,9\nA,2024-01-01,Bottom,2\nB,2024-01-01,Surface,8\n"
    assert cells(text, "station value") == [("A (bottom)", 2), ("A (surface)", 9), ("B", 8)]
    text = "site,date,Sample depth,Depth unit,Secchi depth (m)\nA,2024-01-01,0,ft,2\nA,2024-01-01,10,ft,2\n"
    assert cells(text, "station variable") == [("A (0 m)", "Secchi depth (m)"), ("A (3.05 m)", "Secchi depth (m)")]


def test_a_stations_facts_hold_at_every_depth():
    static = read_static(pd.DataFrame({"station": ["A", "B", "B (9 m)"], "height": [1.0, 2.0, 3.0]}))
    stations = ("A (bottom)", "B (1 m)", "B (9 m)")
    assert StaticFeatures.fit(static, stations).encode(static, stations)[:, 0].tolist() == [-1, 0, 1]
