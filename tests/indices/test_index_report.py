import html
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wqjax
from wqjax.indices.standings import changes, latest, mann_kendall, ranked, trends
from wqjax.plots import classes
from wqjax.plots.indices import class_shares

GRADES = ["I", "II", "III", "IV", "V", "worse than V"]
# Ammonia in the middle of each GB 3838 class.
AMMONIA = dict(zip(GRADES, [0.1, 0.3, 0.7, 1.2, 1.7, 3.0], strict=True))


def record(station, grades, start="2020-01-01", step="MS"):
    times = pd.date_range(start, periods=len(grades), freq=step)
    return pd.DataFrame({"station": station, "time": times, "NH3-N (mg/L)": [AMMONIA[name] for name in grades]})


@pytest.fixture(scope="module")
def network():
    return pd.concat(
        [
            record("007", ["V"] * 12 + ["II"] * 12 + ["IV"] * 11 + ["I"]),
            record("闸口", ["I"] * 12 + ["V"] * 12 + ["III"] * 12),
            record("<b>12</b>", ["II"] * 35 + ["V"]),
            record("closed", ["worse than V"] * 6),
        ]
    )


def words(path):
    body = path.read_text(encoding="utf-8").rpartition("<body>")[2]
    return html.unescape(re.sub(r"<script.*?</script>|<[^>]+>", " ", body, flags=re.S))


def test_the_page_opens_with_counts_the_worst_stations_and_the_changes(network, run, tmp_path):
    network.to_csv(tmp_path / "samples.csv", index=False)
    files = ["--out", tmp_path / "scores.csv", "--report", tmp_path / "index.html"]
    for _ in range(2):
        assert run("index", tmp_path / "samples.csv", "--scheme", "gb3838", *files).exit_code == 0
    text = words(tmp_path / "index.html")
    assert "114 samples at 4 stations" in text and "I: 13 (11.4%); II: 47 (41.2%)" in text
    assert "latest sample: <b>12</b> (V, for NH3-N), 闸口 (III, for NH3-N), 007 (I)." in text
    assert "1 station got worse: 007 (II to IV)." in text and "1 station got better: 闸口 (V to III)." in text
    assert text.count("Hg, Cd") == 1
    assert re.search(r"1\s+No class in the last year of the data\s+closed", text) and "worst class in one month" in text


@pytest.mark.parametrize(
    ("options", "sentence"),
    [
        ({"scheme": "doe"}, "600 samples at 10 stations"),
        ({"scheme": "doe"}, "Suspended solids  0.16"),
        ({"scheme": "gb3838"}, "NH3-N  mg/L  ≤ 0.15  ≤ 0.5"),
        ({"scheme": "ccme", "objectives": "BOD<=600"}, "BOD (mg/L)  ≤ 600 mg/L  0 of 50"),
        ({"scheme": "ccme", "objectives": "BOD<=6"}, "50 station-years at 10 stations"),
        ({"scheme": "ccme", "objectives": "BOD<=6", "period": "all"}, "Worst over the whole record"),
    ],
)
def test_every_scheme_has_a_report(rivers, options, sentence, tmp_path):
    wqjax.score(rivers, report=tmp_path / "index.html", **options)
    assert sentence in words(tmp_path / "index.html")


def test_a_report_without_any_class_says_why(rivers, tmp_path):
    apart = rivers.head(2).assign(**{"pH": [7, np.nan], "SS (mg/L)": [np.nan, 9]})
    wqjax.score(apart, report=tmp_path / "index.html")
    assert "No class could be given to 2 samples, most often for: no SS" in words(tmp_path / "index.html")


def test_no_file_is_lost_unasked(network, tmp_path):
    source, page = tmp_path / "samples.csv", tmp_path / "index.html"
    network.to_csv(source, index=False)
    page.write_text("mine")
    before = source.read_bytes()
    with pytest.raises(wqjax.InputError, match="--overwrite"):
        wqjax.score(source, "gb3838", report=page)
    for files in ({"report": source}, {"out": source}, {"out": page, "report": page}):
        with pytest.raises(wqjax.InputError, match=r"would be lost|the same file"):
            wqjax.score(source, "gb3838", overwrite=True, **files)
    assert page.read_text() == "mine" and source.read_bytes() == before
    wqjax.score(source, "gb3838", report=page, overwrite=True)
    assert "GB 3838" in words(page)


def test_scoring_loads_neither_jax_nor_plotly():
    code = "import sys, wqjax; wqjax.score(wqjax.simulate(1, 9), 'gb3838'); print({'jax', 'plotly'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_map_has_each_stations_classes_with_names_as_text(network, tmp_path):
    wqjax.score(network, "gb3838", out=tmp_path / "scores.csv")
    figure = classes(pd.read_csv(tmp_path / "scores.csv", dtype={"station": str}))
    cells, *keys = figure.data
    assert [key.name for key in keys] == GRADES and figure.layout.yaxis.type == "category"
    assert list(cells.y) == ["&lt;b&gt;12&lt;/b&gt;", "闸口", "007", "closed"]
    np.testing.assert_array_equal(cells.z[[1, 3]], [np.repeat([0, 4, 2], 12), np.repeat([5, np.nan], [6, 30])])
    assert (cells.x[0], cells.x[-1]) == (pd.Timestamp("2020-01-01"), pd.Timestamp("2023-01-01"))


def test_one_bad_hour_shows_in_its_day_but_not_in_the_usual_class():
    grades = ["I"] * 24 * 40
    grades[24 * 30 + 5] = "V"
    scores = wqjax.score(record("a", grades, step="h"), "gb3838")
    np.testing.assert_array_equal(classes(scores).data[0].z, [4 * (np.arange(40) == 30)])
    assert class_shares(scores)["data"][4]["y"].iloc[30] == pytest.approx(100 / 24)
    assert changes(ranked(scores))["steps"].item() == 0


def test_the_long_term_trend_sees_a_slow_recovery_but_not_a_change_of_season(tmp_path):
    recovery = record("recovered", np.repeat(["V", "IV", "III", "II"], [36, 36, 36, 36]), "2000")
    seasonal = record("seasonal", (["II"] * 6 + ["V"] * 6) * 12, "2000")
    # Visits in the bad season are given up one by one.
    seasonal = seasonal[seasonal["time"].dt.month <= np.maximum(6, 2012 - seasonal["time"].dt.year)]
    table = pd.concat([recovery, seasonal, record("young", ["I"] * 24 + ["V"] * 24, "2008")])
    found = trends(ranked(wqjax.score(table, "gb3838", report=tmp_path / "index.html")))
    assert found.to_numpy().tolist() == [
        ["seasonal", "no clear trend", 2000, "IV", 2011, "II"],
        ["recovered", "better", 2000, "V", 2011, "II"],
    ]
    assert "since 2000, 1 of 2 stations clearly improved, and 0 clearly got worse" in words(tmp_path / "index.html")


def test_mann_kendall_agrees_with_scipy_given_gaps_and_ties():
    random = np.random.default_rng(0)
    values = np.round(random.normal(0, 2, (6, 30)) + np.outer(np.linspace(-0.2, 0.2, 6), np.arange(30)))
    values[random.random(values.shape) < 0.2] = np.nan
    for series, score in zip(values, mann_kendall(values), strict=True):
        kept = series[~np.isnan(series)]
        test = stats.kendalltau(np.arange(len(kept)), kept, method="asymptotic")
        rises = np.sign(kept - kept[:, None])[np.triu_indices(len(kept))].sum()
        # SciPy makes no correction for continuity.
        assert score == pytest.approx(stats.norm.isf(test.pvalue / 2) * (rises - np.sign(rises)) / abs(rises))


def test_the_worst_replicate_stands_for_the_latest_visit():
    visits = pd.concat([record("a", ["V", "II"]), record("a", ["V", "IV"]), record("a", ["V", "I"])])
    assert latest(ranked(wqjax.score(visits, "gb3838")))["class"].item() == "IV"


def test_the_page_of_a_large_network_stays_small(tmp_path):
    keys = pd.MultiIndex.from_product([range(1500), pd.date_range("2020", periods=100)], names=["station", "time"])
    wqjax.score(keys.to_frame(index=False).assign(**{"NH3-N": 3.0}), "gb3838", report=tmp_path / "index.html")
    assert (tmp_path / "index.html").stat().st_size < 10_000_000
    assert "Only the first 150 of 1,500 are drawn here" in words(tmp_path / "index.html")
