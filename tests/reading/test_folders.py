"""A folder that has grown week by week reads as one clean file would."""

import pandas as pd
import pytest

import wqjax
from wqjax.reading import read_observations
from wqjax.storage.files import write_table

HEADER = "station,time,DO,TP\n"


@pytest.fixture
def folder(tmp_path):
    """Save texts by name, and read their folder."""

    def save_and_read(texts):
        for name, text in texts.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return read_observations(tmp_path)

    return save_and_read


@pytest.mark.parametrize("name", ["a.csv", "z.csv"])
@pytest.mark.parametrize(
    "earlier",
    [
        HEADER + "A,2024-01-01,8,0.1\n",
        HEADER + "A,2024-01-01,8,\n",
        "station,time,DO\nA,2024-01-01,8\n",
        "station,time,parameter,value\nA,2024-01-01,DO,8\nA,2024-01-01,TP,0.1\n",
        "station,time,sample id,DO\nA,2024-01-01,17,8\n",
    ],
)
def test_a_sample_in_two_exports_counts_once(folder, name, earlier):
    observations = folder({name: earlier, "m.csv": HEADER + "A,2024-01-01,8,0.1\nA,2024-01-08,9,\n"})
    assert observations.table["value"].tolist() == [8, 0.1, 9]
    assert not observations.replicate.any()


def test_replicates_survive_an_overlap(folder):
    both = HEADER + "A,2024-01-01,8,0.1\nA,2024-01-01,8,\n"
    assert folder({"a.csv": HEADER + "A,2024-01-01,8,0.1\n", "b.csv": both}).table["value"].tolist() == [8, 8, 0.1]


def test_equal_samples_with_their_own_numbers_are_replicates(folder):
    texts = {f"{number}.csv": f"station,time,sample id,DO\nA,2024-01-01,{number},8\n" for number in (1, 2)}
    assert folder(texts).replicate.tolist() == [0, 1]


def test_files_that_disagree_are_reported(folder):
    observations = folder({"a.csv": HEADER + "A,2024-01-01,80,0.1\n", "b.csv": HEADER + "A,2024-01-01,8,0.1\n"})
    assert "Files disagree on 1 reading" in observations.summary()


@pytest.mark.parametrize("name", ["a.csv", "z.csv"])
def test_a_tidy_table_beside_its_export_adds_nothing(folder, tmp_path, name):
    rows = "A,2024-01-01,8,0.1\nA,2024-01-01,8,0.2\nA,2024-01-08,9,ND\n"
    alone = folder({"m.csv": "station,time,DO (mg/L),TP\n" + rows})
    write_table(alone.table, tmp_path / name)
    together = read_observations(tmp_path)
    pd.testing.assert_frame_equal(together.table, alone.table)
    assert together.replicate.tolist() == alone.replicate.tolist()


@pytest.mark.parametrize("options", [{"scheme": "gb3838"}, {"scheme": "ccme", "objectives": ["DO>=5"]}])
def test_results_beside_the_exports_are_not_readings(folder, tmp_path, options):
    alone = folder({"a.csv": HEADER + "A,2024-01-01,8,0.1\n"})
    write_table(wqjax.score(alone, **options), tmp_path / "scores.csv")
    saved_by_a_spreadsheet = "\ufeffstation;origin;time;variable;forecast\nA;2024-01-01;2024-01-08;DO;8,5\n"
    together = folder({"next.csv": saved_by_a_spreadsheet, "report.html": "<html>", "~$a.xlsx": "lock"})
    pd.testing.assert_frame_equal(together.table, alone.table)
    assert "2 files: wqjax's results" in together.summary()


def test_scores_are_read_when_named(tmp_path):
    (tmp_path / "scores.csv").write_text("station,time,index,class,SIDO,reason\nA,2024-01-01,90,II,88,\n")
    assert wqjax.read(tmp_path / "scores.csv")["value"].tolist() == [90, 88]


@pytest.mark.parametrize(
    ("titles", "stations"),
    [
        (["creek_week01", "creek wk 2"], ["creek"]),
        (["creek 2024-W01", "creek 2024-W02"], ["creek"]),
        (["Jan 2024 creek", "creek_February"], ["creek"]),
        (["creek_01-01-2024", "creek_2025-01-02", "creek-2024"], ["creek"]),
        (["well_W01", "well_W02"], ["well_W01", "well_W02"]),
        (["Cape May", "Marsh"], ["Cape May", "Marsh"]),
    ],
)
def test_titles_that_differ_only_in_their_period_are_one_station(folder, titles, stations):
    texts = {f"{title}.csv": f"time,DO\n2024-01-0{day},8\n" for day, title in enumerate(titles, 1)}
    assert folder(texts).table["station"].unique().tolist() == stations


def test_a_code_that_lost_its_zero_is_the_same_station(folder):
    texts = {"a.csv": HEADER + "0164,2024-01-01,8,\n", "b.csv": HEADER + "164,2024-01-08,8,0.1\n164,2024-01-15,8,\n"}
    assert folder(texts).table["station"].unique().tolist() == ["0164"]
