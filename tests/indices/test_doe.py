import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqjax import InputError, score
from wqjax.indices import doe, oxygen

COLUMNS = ["DO (% sat)", "BOD (mg/L)", "COD (mg/L)", "NH3-N (mg/L)", "SS (mg/L)", "pH"]
VECTORS = [
    ([100, 0, 0, 0, 0, 7], [100, 100, 99.1, 100, 97.5, 99.35], 99.378, "I"),
    ([85, 2, 12, 0.1, 20, 7.4], [93.53, 91.94, 83.14, 90, 86.170, 97.462], 90.330, "II"),
    ([92, 5, 20, 0.3, 100, 5.5], [100, 79.25, 72.5, 69, 54.593, 81.482], 77.520, "II"),
    ([60, 6, 30, 1, 150, 6.5], [64.405, 77.044, 63.111, 48.000, 53.601, 96.942], 66.314, "III"),
    ([45, 12, 60, 2.5, 300, 8.75], [42.13, 54.620, 37.754, 19.939, 39.434, 73.562], 43.815, "IV"),
    ([30, 20, 90, 3.95, 980, 9.5], [21.205, 33.950, 21.471, 0.026, 0.101, 53.59], 21.002, "V"),
    ([8, 30, 120, 4, 1000, 4], [0, 17.741, 10.854, 0, 0, 28.72], 8.554, "V"),
    ([10, 120, 200, 10, 1500, 5.5], [2.405, 0, 0, 0, 0, 81.482], 10.307, "V"),
]
CLEAN = {name: [value] for name, value in zip(COLUMNS, VECTORS[1][0], strict=True)}


def clean_but(dropped, added):
    return {name: values for name, values in CLEAN.items() if name != dropped} | added


def test_reference_vectors(sheet):
    inputs, parts, indices, classes = zip(*VECTORS, strict=True)
    scores = score(sheet(pd.DataFrame(inputs, columns=COLUMNS)))
    assert list(scores)[:4] == ["station", "time", "index", "class"]
    np.testing.assert_allclose(scores[list(doe.SUB_INDICES)], parts, atol=6e-4)
    np.testing.assert_allclose(scores["index"], indices, atol=6e-4)
    assert tuple(scores["class"]) == classes
    assert list(scores["status"]) == ["clean"] * 2 + ["slightly polluted"] * 2 + ["polluted"] * 4


@pytest.mark.parametrize(("solids", "expected"), [(410, 30.7), (100, 54.6), (100.001, 59.0)])
def test_suspended_solids_branches(solids, expected):
    assert doe.sub_indices(np.array([[90, 1, 1, 1, solids, 7]]))[0, 4] == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize(("column", "edge"), [(1, 54.4), (2, 172.3), (3, 3.95), (4, 982.6), (5, 13.3)])
def test_sub_indices_stop_at_zero(column, edge):
    scores = doe.sub_indices(np.outer([0.995, 1.005], np.full(6, edge)))[:, column]
    assert scores[0] > 0 and scores[1] == 0


def test_ties_take_the_better_class_and_status_rounds_half_up():
    floors = np.array([92.7, 76.5, 51.9, 31.0])
    assert list(doe.classify(floors)) == [0, 1, 2, 3]
    assert list(doe.classify(floors - 1e-6)) == [1, 2, 3, 4]
    assert list(doe.status(np.array([80.5, 80.49, 59.5, 59.49]))) == [0, 1, 1, 2]


def test_official_rounding_goes_half_up(sheet):
    row = score(sheet(pd.DataFrame([VECTORS[2][0]], columns=COLUMNS)), rounding="official").iloc[0]
    assert list(row[list(doe.SUB_INDICES)]) == [100, 79, 73, 69, 55, 81]
    assert row["index"] == 78  # 22 + 15.01 + 11.68 + 10.35 + 8.8 + 9.72 = 77.56


@given(st.lists(st.floats(0, 1e6), min_size=6, max_size=6), st.integers(1, 3), st.floats(0, 100))
def test_index_is_bounded_and_pollution_helps_no_more_than_a_seam(inputs, pollutant, more):
    pair = np.array([inputs, inputs])
    pair[1, pollutant] += more
    before, after = doe.combine(doe.sub_indices(pair))
    assert 0 <= after <= 100
    assert after <= before + 0.19 * 2.4  # the widest seam: BOD goes from 79.25 to 81.53 at 5 mg/L


def test_oxygen_solubility():
    apha = [14.621, 11.288, 9.092, 8.263, 7.559, 6.412]
    np.testing.assert_allclose(oxygen.solubility([0, 10, 20, 25, 30, 40]), apha, atol=1e-3)
    assert oxygen.solubility(20, 35) == pytest.approx(7.396, abs=1e-3)
    assert oxygen.solubility(20, 0, 0.9) == pytest.approx(8.162, abs=1e-3)


@pytest.mark.parametrize(
    ("dropped", "added", "options"),
    [
        ("DO (% sat)", {"DO (mg/L)": [0.85 * 9.092], "Temperature (°C)": [20]}, {}),
        ("DO (% sat)", {"DO (mg/L)": [0.85 * 9.092], "Temperature (°F)": [68]}, {}),
        ("DO (% sat)", {"DO (mg/L)": [0.85 * 7.396], "Temperature": [20], "Salinity (ppt)": [35]}, {}),
        ("DO (% sat)", {"DO (mg/L)": [0.85 * 8.162], "Temperature": [20]}, {"pressure": 0.9}),
        ("DO (% sat)", {"DO": [85]}, {"use": {"DO-sat": "DO"}}),
        ("NH3-N (mg/L)", {"NH3-N (µg/L)": [100]}, {}),
        ("NH3-N (mg/L)", {"Ammonium (mg/L as NH4)": [0.1 * 18.039 / 14.007]}, {}),
        ("BOD (mg/L)", {"BOD (mg/L)": ["<4"]}, {"non_detects": "half"}),
        ("BOD (mg/L)", {"lab7": [2]}, {"use": {"BOD": "lab7"}}),
    ],
)
def test_the_same_water_written_another_way(sheet, dropped, added, options):
    assert score(sheet(clean_but(dropped, added)), **options)["index"][0] == pytest.approx(90.330, abs=3e-3)


@pytest.mark.parametrize(
    ("dropped", "added", "message"),
    [
        ("COD (mg/L)", {"CODMn (mg/L)": [12]}, "permanganate index"),
        ("DO (% sat)", {"DO (mg/L)": [8]}, "with the temperature"),
        ("DO (% sat)", {"DO": [85], "Temperature": [20]}, "too high for DO in mg/L"),
        ("SS (mg/L)", {"SS (mg/kg)": [20]}, "SS"),
    ],
)
def test_what_would_be_a_guess_is_refused(sheet, dropped, added, message):
    with pytest.raises(InputError, match=message):
        score(sheet(clean_but(dropped, added)))


def test_a_non_detect_counts_as_its_limit_and_is_flagged(sheet):
    row = score(sheet(CLEAN | {"BOD (mg/L)": ["<2"], "SS (mg/L)": [">20"]})).iloc[0]
    assert row["index"] == pytest.approx(90.330, abs=1e-3)
    assert row["censored"] == "BOD<; SS>"


def test_a_sample_that_lacks_an_input_gets_a_reason_and_no_index(sheet):
    columns = {name: values * 5 for name, values in clean_but("DO (% sat)", {"DO (mg/L)": [8]}).items()}
    columns |= {
        "BOD (mg/L)": [2, None, 2, 2, 2],
        "pH": [7, 7, 74, 7, 7],
        "Temperature": [20, 20, 20, None, 55],
    }
    scores = score(sheet(columns))
    assert list(scores["index"].notna()) == list(scores["class"].notna()) == [True] + [False] * 4
    assert list(scores["reason"][:3]) == ["", "no BOD", "impossible pH"]
    assert "no temperature" in scores["reason"][3] and "outside the range" in scores["reason"][4]


def test_replicates_are_scored_apart(sheet):
    rows = pd.DataFrame([VECTORS[1][0], VECTORS[3][0], VECTORS[4][0]], columns=COLUMNS)
    rows.loc[0, "pH"] = np.nan
    scores = score(sheet(rows).assign(time="2024-05-01"))
    np.testing.assert_allclose(scores["index"].sort_values(), [43.815, 66.314, np.nan], atol=1e-3)


def test_command_writes_scores_and_spares_another_file(sheet, run, tmp_path):
    source, out = tmp_path / "samples.csv", tmp_path / "scores.csv"
    sheet(CLEAN).to_csv(source, index=False)
    assert run("index", source, "--scheme", "doe", "--out", out).exit_code == 0
    assert out.read_text().splitlines()[1].startswith("007,2024-01-01T00:00:00,90.33")
    assert run("index", source, "--scheme", "gb3838", "--out", out).exit_code == 2
    misplaced = run("index", source, "--scheme", "doe", "--water-body", "lake", "--out", out)
    assert misplaced.exit_code == 2 and "gb3838" in misplaced.output


def test_hong_kong(shared):
    assert score(shared / "data/hong-kong")["index"].count() == 31_729
