import itertools

import numpy as np
import pytest
from scipy.stats import norm

from wqjax import InputError, score
from wqjax.indices import gb3838, likely_class

GRADES = ["I", "II", "III", "IV", "V", "worse than V"]


@pytest.mark.parametrize(
    ("indicator", "water_body", "limits", "at", "past"),
    [
        ("DO", "river", [7.5, 6, 5, 3, 2], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6]),
        ("CODMn", "river", [2, 4, 6, 10, 15], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6]),
        ("COD", "river", [15, 20, 30, 40], [1, 3, 4, 5], [3, 4, 5, 6]),
        ("BOD", "river", [3, 4, 6, 10], [1, 3, 4, 5], [3, 4, 5, 6]),
        ("NH3-N", "river", [0.15, 0.5, 1, 1.5, 2], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6]),
        ("TP", "river", [0.02, 0.1, 0.2, 0.3, 0.4], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6]),
        ("TP", "lake", [0.01, 0.025, 0.05, 0.1, 0.2], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6]),
        ("TN", "lake", [0.2, 0.5, 1, 1.5, 2], [1, 2, 3, 4, 5], [2, 3, 4, 5, 6]),
    ],
)
def test_limits_are_inclusive(sheet, indicator, water_body, limits, at, past):
    beyond = np.multiply(limits, 0.999 if indicator == "DO" else 1.001)
    samples = sheet({f"{indicator} (mg/L)": [*limits, *beyond]})
    scores = score(samples, "gb3838", water_body=water_body, with_tn=indicator == "TN")
    assert list(scores["index"]) == at + past
    assert list(scores["class"]) == [GRADES[number - 1] for number in at + past]


def test_the_worst_variable_decides(sheet):
    columns = {
        "pH": [6, 9, 9.1, 7, 7],
        "DO": [8, 5.5, 8, 4, None],
        "NH3-N (ug/L)": [150, 200, 100, 1200, None],
    }
    scores = score(sheet(columns), "gb3838")
    assert list(scores["class"][:4]) == ["I", "III", "worse than V", "IV"]
    assert list(scores["deciding"][:4]) == ["", "DO", "pH", "DO; NH3-N"]
    assert scores["class"].isna()[4] and scores["reason"][4].startswith("no DO; no NH3-N; not measured: CODMn, COD,")


def test_saturated_water_is_class_one_however_warm(sheet):
    scores = score(sheet({"DO (mg/L)": [7.0, 6.5], "Temperature": [30, 30]}), "gb3838")
    assert list(scores["class"]) == ["I", "II"]  # 92.6% and 86.0% of 7.559 mg/L


def test_total_nitrogen_is_reported_apart(sheet):
    samples = sheet({"TP": [0.01], "TN": [3.0]})
    assert "class_TN" not in score(samples, "gb3838")
    lake = score(samples, "gb3838", water_body="lake").iloc[0]
    assert (lake["class"], lake["class_TN"]) == ("I", "worse than V")


def test_a_bound_lies_beyond_its_number(sheet):
    scores = score(sheet({"BOD": [">10", "<4", "10"]}), "gb3838")
    assert list(scores["class"]) == ["worse than V", "III", "V"]
    assert list(scores["censored"]) == ["BOD>", "BOD<", ""]


def test_class_limits():
    limits = gb3838.class_limits("III", "lake")
    assert (limits["pH"], limits["DO"], limits["TP"]) == ((6, 9), (5, None), (None, 0.05))
    with pytest.raises(InputError, match="no class 'VI'"):
        gb3838.class_limits("VI")


def test_likely_class_matches_grading_every_outcome(sheet):
    forecasts = {"DO": norm([7.0, 4.0, np.nan], 1), "NH3-N": norm([0.7, np.nan, np.nan], 0.12)}

    def breach(indicator, lower, upper):
        return forecasts[indicator].cdf(lower or -np.inf) + forecasts[indicator].sf(upper or np.inf)

    table = likely_class(breach, ["DO", "NH3-N", "turbidity", None])
    levels = (np.arange(100) + 0.5) / 100
    outcomes = np.array(list(itertools.product(norm.ppf(levels, 7, 1), norm.ppf(levels, 0.7, 0.12))))
    graded = score(sheet({"DO": outcomes[:, 0], "NH3-N": outcomes[:, 1]}), "gb3838")["class"]
    chances = table.filter(like="p_")
    np.testing.assert_allclose(chances.iloc[0], graded.value_counts(normalize=True)[GRADES], atol=0.01)
    assert table.loc[:1, ["class", "deciding"]].to_numpy().tolist() == [["III", "NH3-N"], ["IV", "DO"]]
    assert table["probability"][1] == pytest.approx(0.6827, abs=1e-4)
    assert table.iloc[2].isna().all()
    with pytest.raises(InputError, match="needs a forecast"):
        likely_class(breach, ["pH"])


@pytest.mark.parametrize(
    ("name", "values", "classes"),
    [
        ("汞(mg/L)", [0.00005, 0.0001, 0.001, 0.01], ["I", "III", "IV", "worse than V"]),
        ("Dissolved lead (ug/L)", [10, 50, 100, 101], ["I", "III", "V", "worse than V"]),
        ("铬(六价)", [0.01, 0.05, 0.1], ["I", "II", "V"]),
        ("挥发酚", [0.002, 0.005, 0.01, 0.1], ["I", "III", "IV", "V"]),
    ],
)
def test_toxicants_set_the_class(sheet, name, values, classes):
    assert list(score(sheet({name: values}).assign(DO=9), "gb3838")["class"]) == classes


def test_what_cannot_set_the_class_is_named(sheet):
    row = score(sheet({"DO": [9], "Hg (ug/L)": ["<1"], "Faecal coliforms (个/L)": [10_000]}), "gb3838").iloc[0]
    assert (row["class"], row["class_Hg"], row["class_faecal-coliforms"]) == ("I", "IV", "III")
    assert row["reason"].startswith("Hg below too high a detection limit; not measured: pH, CODMn,")
    assert len(row["reason"].split("not measured: ")[1].split(", ")) == 21 - 2


def test_values_that_do_not_fit_the_assumed_unit_are_not_graded(sheet):
    with pytest.raises(InputError, match=r"TP from unknown to mg/L.*--unit"):
        score(sheet({"TP": [42, 40, 46]}), "gb3838")


def test_a_non_detect_takes_no_bound_from_another_station(sheet):
    samples = sheet({"NH3-N": ["6.1", "ND"]}).assign(station=["Outfall", "Spring"])
    assert list(score(samples, "gb3838")["class"]) == ["worse than V", "I"]
