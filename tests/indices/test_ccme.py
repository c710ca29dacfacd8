import math

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqjax import InputError, score
from wqjax.indices import ccme
from wqjax.indices.objectives import Objective, parse_objective

# The worked example of the CCME user's manual: the North Saskatchewan River at Devon, 1997.
DEVON = {
    "DO (mg/L)": "11.4 11.0 11.5 12.5 10.4 8.9 8.5 7.5 9.2 11.0 12.1 13.3",
    "pH": "8.0 7.9 7.9 7.9 8.1 8.2 8.3 8.2 8.2 8.1 8.0 8.0",
    "TP (mg/L)": ".006 .005 .006 .058 .042 .108 .017 .008 .006 .008 .006 .004",
    "TN (mg/L)": ".160 .170 .132 .428 .250 .707 .153 .153 .130 .093 .296 .054",
    "FC (cfu/100mL)": "4 <4 4 <4 <4 26 9 8 12 12 8 4",
    "As (mg/L)": ".0002 <.0002 <.0002 <.0002 .0002 .0006 .0002 <.0002 .0003 <.0002 <.0002 <.0002",
    "Pb (mg/L)": ".0004 .0094 <.0003 .0008 .0008 .0013 .0004 <.0003 .0018 .0011 .0051 <.0003",
    "Hg (ug/L)": "<.05 <.05 <.05 <.05 <.05 <.05 - <.05 <.05 <.05 <.05 <.05",
    "2,4-D (ug/L)": "<.005 - - .004 - - - <.005 - <.005 - -",
    "Lindane (ug/L)": "<.005 - - <.005 - - - <.005 - <.005 - -",
}
OBJECTIVES = """variable,lower,upper,unit
DO,5,,
pH,6.5,9,
TP,,.05,
TN,,1,
FC,,400,
As,,.05,
Pb,,4,ug/L
Hg,,.1,
"2,4-D",,4,
Lindane,,.01,
"""


def test_the_manuals_example(run, tmp_path):
    table = pd.DataFrame({name: values.split() for name, values in DEVON.items()}).replace("-", "")
    table.assign(station="Devon", time=pd.date_range("1997-01-01", periods=12, freq="MS")).to_csv(
        tmp_path / "devon.csv", index=False
    )
    (tmp_path / "objectives.csv").write_text(OBJECTIVES)
    flags = [
        "--scheme",
        "ccme",
        "--objectives",
        tmp_path / "objectives.csv",
        "--out",
        tmp_path / "scores.csv",
    ]
    assert run("index", tmp_path / "devon.csv", *flags).exit_code == 0
    (row,) = pd.read_csv(tmp_path / "scores.csv").to_dict("records")
    assert [row[name] for name in ("F1", "F2", "F3", "index")] == pytest.approx([20, 3.883, 2.780, 88.128], abs=6e-4)
    assert (row["class"], row["tests"], row["failed_tests"]) == ("Good", 103, 4)
    assert row["failed"] == "TP (mg/L); Pb (mg/L)"


def test_a_range_is_one_test_and_equality_passes(sheet):
    samples = sheet({"pH": [6.5, 9, 5, 9.9]})
    for objectives in (["6.5<=pH<=9"], ["pH>=6.5", "pH<=9"]):
        row = score(samples, "ccme", objectives=objectives).iloc[0]
        assert (row["tests"], row["F2"]) == (4, 50)
        assert row["F3"] == pytest.approx(100 * 0.1 / 1.1)  # (0.3 + 0.1) / 4 tests
        assert "fewer than 4 variables" in row["note"]


def test_stations_and_periods_are_scored_apart():
    times = ["2023-12-30", "2024-01-02", "2024-04-02"]
    samples = pd.DataFrame({"station": [*"aaabbb"], "time": times * 2, "DO": [4, 6, 6, 6, 6, 6]})
    yearly = score(samples, "ccme", objectives=["DO>=5"])
    assert list(yearly["F1"]) == [100, 0, 0, 0]
    assert list(yearly["time"].astype(str)) == ["2023-01-01", "2024-01-01"] * 2
    assert list(score(samples, "ccme", objectives=["DO>=5"], period="all")["tests"]) == [3, 3]


def test_zeros_and_high_detection_limits_are_flagged(sheet):
    row = score(sheet({"DO": [0], "Pb (ug/L)": ["<10"]}), "ccme", objectives=["DO>=5", "Pb<=4"]).iloc[0]
    assert (row["F1"], row["F2"], row["F3"], row["failed"]) == (50, 50, 100, "DO")
    assert "DO fails across a zero" in row["note"] and "detection limit above its objective" in row["note"]


@given(st.lists(st.tuples(st.floats(0.1, 20), st.floats(0, 5)), min_size=1, max_size=12))
def test_agrees_with_counting_by_hand(samples):
    failures = [[5 / do - 1 for do, _ in samples if do < 5], [tp / 2 - 1 for _, tp in samples if tp > 2]]
    mean = sum(map(sum, failures)) / (2 * len(samples))
    factors = (
        50 * sum(map(bool, failures)),
        50 * sum(map(len, failures)) / len(samples),
        100 * mean / (mean + 1),
    )
    do, tp = pd.DataFrame(samples).to_numpy().T
    tests = pd.DataFrame({"DO": ccme.excursions(do, 5, math.inf), "TP": ccme.excursions(tp, -math.inf, 2)})
    found = ccme.summarise(tests, [pd.Series(0, tests.index)])["index"].item()
    assert found == pytest.approx(max(0, 100 - math.hypot(*factors) / 1.732))


def test_objectives_are_parsed():
    assert parse_objective("E. coli <= 1e3 /100 mL") == Objective("E. coli", None, 1000, "/100 mL")
    assert parse_objective("2,4-D<=4") == Objective("2,4-D", None, 4)


@pytest.mark.parametrize("objective", ["DO", "DO>=5,5", "9<=pH<=6", "DO>=-1", "lead<=4", "DO>=5 NTU"])
def test_bad_objectives_are_refused(sheet, objective):
    with pytest.raises(InputError):
        score(sheet({"DO (mg/L)": [8], "pH": [7]}), "ccme", objectives=[objective])


def test_the_samples_of_one_day_are_one_visit():
    times = ["2024-01-01 09:00", "2024-01-01 09:00", "2024-01-01 15:00", "2024-02-01 09:00"]
    row = score(pd.DataFrame({"time": times, "DO": [3, 4, 5, 6]}), "ccme", objectives=["DO>=5"]).iloc[0]
    assert (row["tests"], row["failed_tests"]) == (2, 1)
    assert row["F3"] == pytest.approx(100 * 0.125 / 1.125)  # (5 / 4 - 1) / 2 tests


def test_a_bound_fails_only_where_it_must(sheet):
    samples = sheet({"Cd (ug/L)": ["<1", "<1"], "E.coli": [">235", "235"]})
    assert score(samples, "ccme", objectives=["Cd<=0.09"])["index"].item() == 100
    assert score(samples, "ccme", objectives=["E.coli<=235"])["failed_tests"].item() == 1


def test_a_station_may_have_its_own_objectives(tmp_path):
    samples = pd.DataFrame({"station": ["Bog", "Bog", "Weir"], "time": "2024-01-01", "depth": [1, 9, 1]})
    (tmp_path / "objectives.csv").write_text("variable,lower,upper,station\npH,6.5,9,\npH,4,7,Bog\nDO,5,,Weir\n")
    scores = score(samples.assign(pH=[5, 8, 5], DO=2), "ccme", objectives=tmp_path / "objectives.csv")
    assert scores[["station", "tests", "failed"]].values.tolist() == [
        ["Bog (1 m)", 1, ""],
        ["Bog (9 m)", 1, "pH"],
        ["Weir", 2, "pH; DO"],
    ]


def test_a_limit_may_be_negative():
    assert parse_objective("ORP>=-100") == parse_objective("ORP ≥ −100") == Objective("ORP", -100)
