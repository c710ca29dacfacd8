"""Real exports, against the facts in their README."""

import json

import pandas as pd
import pytest

from wqjax import InputError, read
from wqjax.data import build_panel, infer_grid
from wqjax.data.observations import without_depth
from wqjax.reading import read_observations
from wqjax.storage.files import write_table

# File, stations, variable, its indicator and unit, how many values, and one of them with its time.
FACTS = [
    ("usgs-instantaneous.rdb", 1, "04_00300", "DO", "mg/L", 598, "2014-03-07", 11.5),
    ("usgs-daily.rdb", 1, "08_80154_00003", "suspended-sediment", "mg/L", 211, "1955-01-05", 691),
    # Eleven rows are blanks, and 12:25 EDT is 11:25 in standard time.
    ("wqp-results.csv", 70, "Conductivity", "conductivity", "µS/cm", 57 - 11, "2014-09-29 11:25", 111),
    ("wqp-results-narrow.csv", 77, "Chloride, Dissolved", "chloride", "mg/L", 78, "2014-07-17 12:40", 12.8),
    ("wqp-results-wqx3.csv", 1, "Specific conductance", "conductivity", "µS/cm", 5, "2011-08-08 13:55", 471),
    ("ea-water-quality-archive.csv", 1, "Temp Water", "temperature", "°C", 16, "2020-01-16 11:23", 8.6),
    ("cnemc-station.csv", 1, "溶解氧(mg/L)", "DO", "mg/L", 20, "2021-04-01 04:00", 10.64),
    ("ysi-exo-sonde.xlsx", 1, "ODO mg/L", "DO", "mg/L", 1999, "2017-02-21 14:30", 12.68),
    (
        "hobo-logger.csv",
        1,
        "Air Temp, °C (LGR S/N: 10246226)",
        "air-temperature",
        "°C",
        2976,
        "2017-07-26 17:00",
        28.258,
    ),
]


@pytest.mark.parametrize(("name", "stations", "variable", "indicator", "unit", "count", "time", "value"), FACTS)
def test_facts(shared, tmp_path, name, stations, variable, indicator, unit, count, time, value):
    table = read(shared / "data/exports" / name, year=2021)
    rows = table[table["variable"] == variable]
    assert (table["station"].map(without_depth).nunique(), len(rows)) == (stations, count)
    assert set(zip(rows["indicator"], rows["unit"], strict=True)) == {(indicator, unit)}
    assert value in rows.loc[rows["time"] == time, "value"].tolist()
    write_table(table, tmp_path / "tidy.csv")
    pd.testing.assert_frame_equal(read(tmp_path / "tidy.csv"), table)


def test_usgs_samples_keep_their_remarks_and_lose_other_media(shared):
    path = shared / "data/exports/usgs-discrete-samples.rdb"
    raw = pd.read_csv(path, sep="\t", comment="#", dtype=str)
    water = raw[(raw["medium_cd"] == "WS") & (raw["samp_type_cd"] != "3")]
    table = read(path)
    assert set(table["station"]) == {"01491000"}
    assert (table["indicator"] == "temperature").sum() == water["p00010"].count()
    phosphorus = table[table["variable"] == "p00665"]
    assert (phosphorus["censored"] == "<").sum() == (water["r00665"] == "<").sum() > 0


def test_the_spring_clock_change_leaves_75_minutes(shared):
    times = read(shared / "data/exports/usgs-instantaneous.rdb")["time"]
    assert times[times > "2014-03-09 01:00"].min() == pd.Timestamp("2014-03-09 02:15")


@pytest.mark.parametrize(("name", "count"), [("wqp-results-narrow.csv", 6), ("ea-water-quality-archive.csv", 3)])
def test_non_detects(shared, name, count):
    assert (read(shared / "data/exports" / name)["censored"] == "<").sum() == count


@pytest.mark.parametrize(("name", "message"), [("cnemc-station.csv", "--year"), ("cnemc-snapshot.json", "JSON")])
def test_refusals(shared, name, message):
    with pytest.raises(InputError, match=message):
        read(shared / "data/exports" / name)


def test_a_chinese_export_saved_as_gbk(shared, tmp_path):
    path = shared / "data/zhakou-2020.csv"
    (tmp_path / "gbk.csv").write_bytes(path.read_text(encoding="utf-8").encode("gbk"))
    table = read(tmp_path / "gbk.csv")
    assert len(table) == pd.read_csv(path).iloc[:, 8:].count().sum()
    assert table.loc[table["indicator"] == "NH3-N", "value"].max() == 70_765
    pd.testing.assert_frame_equal(table, read(path))


def test_a_folder_of_monthly_visits(shared):
    files = sorted((shared / "data/hong-kong").iterdir())
    raw = pd.concat(pd.read_csv(file, dtype=str) for file in files).iloc[:, 5:]
    table = read_observations(shared / "data/hong-kong").table
    assert set(table["variable"]) == set(raw)
    ammonia = table[table["indicator"] == "NH3-N"]
    written = raw["Ammonia-Nitrogen (mg/L)"].dropna()
    assert ammonia["value"].sum() == pytest.approx(written.str.lstrip("<>").astype(float).sum())
    assert (ammonia["censored"] == "<").sum() == written.str.startswith("<").sum()
    assert infer_grid(table).step == "1M"


@pytest.mark.parametrize("name", ["china-short", "china-long", "neon", "zhakou"])
def test_forecasting_tasks_get_their_own_step(shared, name):
    task = json.loads((shared / f"yardstick/tasks/{name}.json").read_text())
    table = read_observations(shared / "yardstick/tasks" / task["data"]).table
    grid = infer_grid(table[table["time"] < task["test_from"]])
    assert grid.step == task["step"]
    assert build_panel(table, grid).times.equals(
        pd.date_range(table["time"].min(), table["time"].max(), freq=task["step"])
    )
