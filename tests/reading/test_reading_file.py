"""What `inspect` writes can be corrected and passed back, and cures what was refused."""

import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

import wqjax
from wqjax import InputError, read
from wqjax.cli import main
from wqjax.reading import read_observations
from wqjax.reading.instructions import draft


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def test_every_case_reads_the_same_through_its_own_reading_file(shared):
    paths = [*(shared / "cases/reading").iterdir(), *(shared / "data/exports").glob("[ceuw][!s]*.csv")]
    for path in (path for path in paths if path.name not in ("hydrolab-log.txt", "oxygen-percent-no-unit.csv")):
        first = read_observations(path, year=2021)
        again = read_observations(path, reading=yaml.safe_load(draft(first.reading_log)))
        pd.testing.assert_frame_equal(again.table, first.table, obj=path.name)


def test_a_refusal_is_cured_in_the_file_that_inspect_writes(tmp_path):
    data, reading = tmp_path / "a.csv", tmp_path / "reading.yaml"
    rows = [f"A,2024-01-0{day},{side},{80 + day},{'XR'[day % 2]}" for day in (1, 2, 3) for side in ("links", "rechts")]
    data.write_text("\n".join(["site,date,Ufer,lab7,lab7_flag", *rows]))
    refused = run("inspect", data, "--write-reading", reading)
    assert refused.exit_code == 2 and "'Ufer'" in refused.stderr and "--reading" in refused.stderr
    assert "'Ufer' has the role '?'" in run("inspect", data, "--reading", reading).stderr

    corrected = yaml.safe_load(reading.read_text())
    assert corrected["columns"]["lab7_flag"] == "quality of lab7"
    corrected["columns"]["Ufer"] = "position"
    corrected |= {"variables": {"lab7": {"indicator": "TP", "unit": "ug/l"}}, "flags": {"lab7_flag": {"X": "below"}}}
    reading.write_text(yaml.safe_dump(corrected, sort_keys=False))
    assert read(data, reading=reading).iloc[1, [0, 3, 4, 5, 6]].tolist() == ["A / links", "TP", 82, "µg/L", "<"]
    assert "position: Ufer" in run("inspect", data, "--reading", reading).stdout
    assert "is an input" in run("inspect", data, "--reading", reading, "--out", reading, "--overwrite").stderr


@pytest.mark.parametrize(
    ("text", "cure", "expected"),
    [
        ("time,DO\n2024-01-01,95\n", {"variables": {"DO": {"unit": "%"}}}, ("DO-sat", 95)),
        ("time,Temp\n2024-01-01,68\n", {"variables": {"temp": {"unit": "°F"}}}, ("temperature", 68)),
        ("time,DO\n2024-01-01,8 mg/L\n", {"variables": {"DO": {"unit": "mg/L"}}}, ("DO", 8)),
        ("2024-01-01,8\n2024-01-02,9\n", {"column_names": ["time", "DO"]}, ("DO", 9)),
        ("time,DO\nJan-24,8\nFeb-24,9\n", {"date_format": "%b-%y"}, ("DO", 9)),
        ("time,DO\n2024-01-01,7\n,8\n,9\n", {"fill_down": ["time"]}, ("DO", 9)),
        ("time,TN,s,TP\n2024-01-01,1,<,0.1\n", {"columns": {"s": "sign of TP"}}, ("TP", 0.1)),
        ("time,Pb,Zn,unit\n2024-01-01,1,2,ug/L\n", {"columns": {"unit": "unit"}}, ("Zn", 2)),
        ("time,what,a,zz\n2024-01-01,DO,8,3\n", {"columns": {"a": "value"}}, ("DO", 8)),
    ],
)
def test_cures(cells, text, cure, expected):
    with pytest.raises(InputError):
        cells(text, "value")
    assert cells(text, "indicator value", reading=cure)[-1] == expected


@pytest.mark.parametrize(
    "reading", [{"colums": {}}, {"columns": {"DO": "x"}}, {"variables": {"DO": {"indicator": "x"}}}, {"time_zone": "x"}]
)
def test_a_mistyped_reading_file_is_refused(observe, reading):
    with pytest.raises(InputError, match=r"'x'|colums"):
        observe("time,DO\n2024-01-01,8\n", reading=reading)


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("start", ["2023-03-25 20:00", "2023-10-28 20:00", "2023-07-01"])
def test_a_named_zone_undoes_summer_time(start, direction):
    hours = pd.date_range(start, periods=12, freq="h", tz="UTC")
    rows = pd.DataFrame({"time": hours.tz_convert("Europe/London").tz_localize(None), "DO": np.arange(12) + 0.5})
    table = read(rows[::direction], time_zone="Europe/London")
    assert table[["time", "value"]].values.tolist() == [
        [hour, n + 0.5] for n, hour in enumerate(hours.tz_localize(None))
    ]
    pd.testing.assert_frame_equal(read(table, time_zone="Europe/London"), table)


def test_a_zone_moves_no_date_and_must_fit_the_clock():
    days = pd.DataFrame({"time": pd.date_range("2023-07-01", periods=3), "DO": 8})
    assert read(days, time_zone="Europe/London")["time"].tolist() == days["time"].tolist()
    with pytest.raises(InputError, match="do not follow summer time"):
        read(days.assign(time=pd.date_range("2023-03-26", periods=3, freq="h")), time_zone="Europe/London")


def test_an_index_is_forecast_within_its_range(tmp_path):
    times = pd.date_range("2015", periods=60, freq="MS")
    oxygen = np.random.default_rng(0).choice([9, 9, 9, 4.9], 60)
    wqjax.score(
        pd.DataFrame({"time": times, "DO": oxygen}), "ccme", objectives="DO>=5", period="month", out=tmp_path / "s.csv"
    )
    assert set(read(tmp_path / "s.csv")["variable"]) == {"index", "F1", "F2", "F3"}
    forecasts = wqjax.forecast(tmp_path / "s.csv", model="persistence", targets=["index"]).forecasts
    assert forecasts["q0.1"].min() >= 0 and forecasts["q0.9"].max() == 100


def test_a_saved_model_reads_new_files_as_it_read_its_own(tmp_path):
    rows = pd.DataFrame({"date": pd.date_range("2024", periods=40).repeat(2), "xqz": [101, 102] * 40, "site": "A"})
    rows.assign(DO=[90, 40] * 40, Pb=[3, 5] * 40).to_csv(tmp_path / "a.csv", index=False)
    told = ["--role", "xqz=position", "--unit", "DO=%"]
    assert (
        run("forecast", tmp_path / "a.csv", *told, "--model", "persistence", "--out", tmp_path / "run").exit_code == 0
    )
    assert run("predict", tmp_path / "run", tmp_path / "a.csv", "--out", tmp_path / "new.csv").exit_code == 0
    further = run("forecast", tmp_path / "a.csv", "--start-from", tmp_path / "run", "--out", tmp_path / "further")
    assert "A / 101, A / 102" in further.output
    wqjax.load(tmp_path / "run").save(tmp_path / "copy")
    for forecasts in (pd.read_csv(tmp_path / "new.csv"), wqjax.load(tmp_path / "copy").predict(tmp_path / "a.csv")):
        oxygen = forecasts[forecasts["variable"] == "DO"].groupby("station")["forecast"].mean()
        assert oxygen.to_dict() == pytest.approx({"A / 101": 90, "A / 102": 40}, rel=0.01)
    # Lead at this level has no known unit, but the same one as before.
    lower = wqjax.load(tmp_path / "run").predict(rows.assign(DO=50, Pb=0.2))
    assert lower.loc[lower["variable"] == "Pb", "forecast"].median() == pytest.approx(0.2, rel=0.05)


def test_an_unknown_code_that_marks_the_lowest_values_is_named(tmp_path):
    rows = pd.DataFrame({"date": pd.date_range("2024", periods=12), "parameter": "Lead", "xqz": ["L", ""] * 6})
    rows.assign(value=[0.1 if code else day for day, code in enumerate(rows["xqz"])]).to_csv(tmp_path / "a.csv")
    assert '--flag "xqz:L=below"' in run("inspect", tmp_path / "a.csv").stderr
    assert run("inspect", tmp_path / "a.csv", "--flag", "xqz:L=below", "--out", tmp_path / "b.csv").exit_code == 0
    assert read(tmp_path / "b.csv")["censored"].tolist() == ["<", ""] * 6
