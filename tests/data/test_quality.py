import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wqjax
from wqjax.data import Variable, build_panel, infer_grid, quality

RANDOM = np.random.default_rng(0)
AMMONIA = RANDOM.lognormal(np.log(0.1), 0.4, 60).round(3).tolist()
OXYGEN = RANDOM.normal(8, 0.3, 60).round(2).tolist()
CONDUCTIVITY = RANDOM.normal(500, 15, 60).round(1).tolist()


def suspects(name, values):
    table = wqjax.read(pd.DataFrame({"time": pd.date_range("2020", periods=len(values)), name: values}))
    return build_panel(table, infer_grid(table)).suspects


@pytest.mark.parametrize(
    ("name", "usual", "odd", "reason", "treatments"),
    [
        ("NH3-N", AMMONIA, [-9999], "missing-value code", ["dropped"]),
        ("NH3-N", AMMONIA, [999, 999], "missing-value code", ["dropped"] * 2),
        ("NH3-N", AMMONIA, [-1], "physical range", ["dropped"]),
        ("NH3-N", AMMONIA, [70765], "not yet confirmed", ["not used by models"]),
        ("NH3-N", AMMONIA, [1601, 70765, 62760], "confirmed by", ["not used by models", *["not trained on"] * 2]),
        ("NH3-N", AMMONIA, [9], "not yet confirmed", ["kept"]),
        ("NH3-N", [0.1, 0.2], [70765], "not yet confirmed", ["not used by models"]),
        ("unknown", AMMONIA, [70765], "not yet confirmed", ["not used by models"]),
        ("unknown", [5, 6], [9999], "missing-value code", ["dropped"]),
        ("conductivity", CONDUCTIVITY, [5.2], "drop towards zero", ["kept"]),
        ("conductivity", CONDUCTIVITY, np.divide(CONDUCTIVITY, 1000), "change of unit", ["kept"] * 60),
    ],
)
def test_faults_are_found_and_the_return_to_normal_is_none(name, usual, odd, reason, treatments):
    found = suspects(name, [*usual, *odd, *usual])
    assert (found["value"].tolist(), found["treatment"].tolist()) == (pytest.approx(list(odd)), treatments)
    assert reason in found["reason"].iloc[-1]


def test_a_flat_line_is_found_from_its_sixth_reading():
    found = suspects("DO", [*OXYGEN, *[8.31] * 10])
    assert found["time"].tolist() == list(pd.date_range("2020", periods=70)[65:])
    assert found["reason"].str.contains("stuck").all()
    assert len(suspects("DO", [8.31] * 30)) > 0


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("pH", [*RANDOM.normal(7.5, 0.05, 60).round(1), *[7.5] * 15]),
        ("Hg", [*map(str, AMMONIA), *["<0.001"] * 40, "<50"]),
        ("turbidity", [*np.multiply(AMMONIA, 15), *[-0.2] * 12]),
        ("E. coli", RANDOM.lognormal(6, 2.5, 300).round()),
        ("E. coli", RANDOM.poisson(0.3, 300)),
        ("NH3-N", np.multiply(AMMONIA, 4_000)),
        ("flow", 30 * np.sin(np.arange(100.0))),
        ("ORP", RANDOM.normal(-100, 60, 200).round()),
    ],
)
def test_habits_are_sound(name, values):
    assert suspects(name, values).empty


def test_a_slightly_negative_concentration_is_zero():
    values, flags = quality.screened(np.array([-0.03, -3, 4]), Variable("DO", "DO", "mg/L", lower=0))
    assert (values.tolist(), flags.tolist()) == (pytest.approx([0, np.nan, 4], nan_ok=True), [0, quality.IMPOSSIBLE, 0])


ODD = st.sampled_from([0, -0.01, -9999, 999, 0.0001, 100, 200, 70765])


@given(st.lists(st.tuples(st.integers(0, 119), st.integers(1, 12), ODD), max_size=6), st.integers(1, 119))
def test_no_flag_depends_on_a_later_reading_or_another_series(episodes, known):
    values = np.array(AMMONIA * 2)
    for start, length, value in episodes:
        values[start : start + length] = value

    def flags(*series):
        readings, names = np.concatenate(series), np.repeat(range(len(series)), [len(each) for each in series])
        return quality.checked(readings, 0 * names, names, Variable("NH3-N", "NH3-N", lower=0))[1]

    assert flags(values[:known]).tolist() == flags(values[::-1], values)[120 : 120 + known].tolist()


def test_zhakous_faults_are_found(shared):
    table = wqjax.read(shared / "data/zhakou-2020.csv")
    found = build_panel(table, infer_grid(table)).suspects.merge(table[["variable", "indicator"]].drop_duplicates())
    flat = found[found["reason"].str.contains("stuck")].groupby(["indicator", "value"], observed=True).size()
    assert flat[flat > 1].index.tolist() == [("TN", 0.16), ("TP", 0)] and flat[flat > 1].min() > 45
    assert (found.query("indicator == 'conductivity'")["value"] < 10).sum() == 8
    assert found.query("value == 70765")["treatment"].item() == "not trained on"
