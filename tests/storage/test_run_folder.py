"""wqjax removes only what it wrote, notices damage, and writes nothing when it refuses."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import wqjax
from wqjax.data.provenance import Provenance
from wqjax.jobs.folder import Job, as_started, describe_run
from wqjax.settings import Settings
from wqjax.storage import run_folder
from wqjax.storage.manifest import Manifest
from wqjax.storage.run_folder import open_run

FORECAST = ("forecast", "rivers.csv", "--model", "persistence", "--horizon", 1, "--out", "run")
OLD, NEW = (Manifest("forecast", {}, {}, data) for data in ("old", "new"))
CHECKPOINT = "checkpoints/train/2/_METADATA"


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture(scope="module")
def finished(rivers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    rivers.to_csv(folder / "rivers.csv", index=False)
    wqjax.forecast(folder / "rivers.csv", model="persistence", horizon=1, out=folder / "run")
    return folder


@pytest.fixture
def here(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "here"))
    return tmp_path / "here"


def carry_out(folder, wanted, names, overwrite=True):
    with open_run(folder, wanted, names, overwrite=overwrite) as run:
        if not run.finished:
            put(run.workplace / CHECKPOINT, wanted.data_fingerprint)
            with run.finishing() as drafts:
                for name in names:
                    put(drafts / name, wanted.data_fingerprint)


def test_a_users_files_stay_wherever_they_lie_in_a_run(cli, here):
    names = "model/notes.txt checkpoints/notes.txt checkpoints/train/2/notes.txt checkpoints/mine/2/_METADATA"
    names += " .draft-paper.docx .draft-12-forecasts.csv .lock .successor/notes.txt .successor/model/notes.txt"
    for name in names.split():
        put(here / "run" / name)
    data = shutil.copy("rivers.csv", "run/model")
    assert cli("forecast", data, *FORECAST[2:], "--seed", 1, "--overwrite").exit_code == 0
    assert wqjax.load("run").config.seed == 1
    assert {(here / "run" / name).read_text() for name in names.split()} == {"mine"}
    assert Path(data).read_bytes() == (here / "rivers.csv").read_bytes()


def test_no_checkpoint_of_a_replaced_network_is_left(here, rivers, quick):
    wqjax.forecast(rivers, quick, out="run", overwrite=True)
    assert any((here / "run/checkpoints").iterdir())
    wqjax.forecast(rivers, model="persistence", out="run", overwrite=True)
    assert not (here / "run/checkpoints").exists() and not (here / "run/.successor").exists()


def test_an_edited_result_that_is_not_made_again_is_kept(tmp_path):
    carry_out(tmp_path, OLD, ["a.csv", "b.csv", "c.csv"])
    put(tmp_path / "b.csv")
    carry_out(tmp_path, NEW, ["a.csv"])
    assert {path.name: path.read_text() for path in tmp_path.glob("*.csv")} == {"a.csv": "new", "b.csv": "mine"}


def test_a_file_that_appears_during_the_work_is_not_replaced(tmp_path):
    with open_run(tmp_path, OLD, ["a.csv"]) as run, pytest.raises(wqjax.InputError, match="which no run wrote"):
        put(tmp_path / "a.csv")
        with run.finishing() as drafts:
            put(drafts / "a.csv", "ours")
    assert (tmp_path / "a.csv").read_text() == "mine"


def test_a_manifest_cannot_reach_outside_its_folder(tmp_path):
    put(tmp_path / "mine.txt")
    Manifest("forecast", {}, {}, "old", finished=True, files={"../mine.txt": None}).write(tmp_path / "run")
    with pytest.raises(wqjax.InputError, match="damaged"):
        carry_out(tmp_path / "run", NEW, ["a.csv"])
    assert (tmp_path / "mine.txt").exists()


@pytest.mark.parametrize("changes_made", range(9))
def test_a_replacement_that_is_stopped_at_any_point_is_completed(changes_made, tmp_path, monkeypatch):
    stopped, whole, prune, calls = tmp_path / "stopped", tmp_path / "whole", run_folder._prune, []

    def stop(*arguments):
        calls.append(prune(*arguments))  # it follows each removal and each move
        if len(calls) > changes_made:
            raise KeyboardInterrupt

    carry_out(stopped, OLD, ["a.csv", "model/b", "c.csv"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(run_folder, "_prune", stop)
        carry_out(stopped, NEW, ["a.csv", "model/b", "d.csv"])
    for folder in (stopped, whole):
        carry_out(folder, NEW, ["a.csv", "model/b", "d.csv"])
    assert contents(stopped) == contents(whole)


@pytest.mark.parametrize("name", ["model/model.json", "model/arrays.safetensors", "forecasts.csv"])
def test_an_edit_is_noticed_and_the_advised_cure_works(cli, here, name):
    path = here / "run" / name
    before = path.read_bytes()
    path.write_bytes(edited := before.replace(b"1", b"2", 1))
    with pytest.raises(wqjax.InputError, match=r"damaged.*--overwrite"):
        wqjax.load("run"), wqjax.load_results("run")
    refused = cli(*FORECAST)
    assert (refused.exit_code, "--overwrite" in refused.stderr, path.read_bytes()) == (2, True, edited)
    assert cli(*FORECAST, "--overwrite").exit_code == 0
    assert path.read_bytes() == before
    assert "already finished" in cli(*FORECAST, "--overwrite").output


def test_an_emptied_result_is_made_again(cli, here, finished):
    put("run/forecasts.csv", "")
    with pytest.raises(wqjax.InputError, match=r"forecasts\.csv"):
        wqjax.load_results("run")
    assert cli(*FORECAST).exit_code == 0
    assert (here / "run/forecasts.csv").read_bytes() == (finished / "run/forecasts.csv").read_bytes()


def test_a_run_of_other_packages_is_made_again_only_when_asked(cli, here):
    manifest = json.loads(Path("run/run.json").read_text())
    put("run/run.json", json.dumps(manifest | {"packages": manifest["packages"] | {"jax": "0.1"}}))
    Path("run/report.html").unlink()
    before = contents(here)
    assert "has lost report.html" in cli(*FORECAST).output and contents(here) == before
    assert cli(*FORECAST, "--overwrite").exit_code == 0 and Path("run/report.html").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("predict run rivers.csv --out run/model/model.json --overwrite", "belongs to the run"),
        ("predict run rivers.csv --out link/arrays.safetensors --overwrite", "belongs to the run"),
        ("predict run rivers.csv --out new.csv --report run/report.html --overwrite", "belongs to the run"),
        ("inspect rivers.csv --out run/run.json --overwrite", "belongs to the run"),
        ("index rivers.csv --scheme gb3838 --out run/forecasts.csv --overwrite", "belongs to the run"),
        ("predict run rivers.csv --out new/new.csv --report mine/weights.csv", "holds something else"),
        ("predict run rivers.csv --out new.csv --report mine/weights.csv/new.html", "Could not write"),
        ("predict run rivers.csv --out new.csv --report mine", "is a folder"),
        ("predict run rivers.csv --out new --report new/new.html", "the same file"),
        ("index rivers.csv --scheme gb3838 --out new.csv --report mine/weights.csv", "holds something else"),
        ("select rivers.csv --out mine", "holds something else"),
        ("demo --out mine", "holds something else"),
        ("demo --out run", "other data"),
        ("forecast rivers.csv --model persistence --out mine", "which no run wrote"),
        ("forecast run/validation.csv --model persistence --out run --overwrite", "is an input"),
    ],
)
def test_a_refused_command_changes_nothing(cli, here, words, message):
    for name in ("weights.csv", "simulated.csv", "model"):
        put(here / "mine" / name)
    (here / "link").symlink_to("run/model")
    shutil.copy("rivers.csv", "run/validation.csv")
    before, result = contents(here), cli(*words.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.output
    assert contents(here) == before


class Earlier(Settings):
    steps: int = 100
    seed: int = 0


class Later(Settings):
    steps: int = 50
    seed: int = 0
    added: bool = True


def test_a_run_keeps_its_settings_when_defaults_are_changed_or_added(tmp_path):
    def described(settings):
        return describe_run("forecast", settings, [pd.DataFrame({"x": [1]})], Provenance(1, pd.Timestamp("2020")))

    with open_run(tmp_path, described(Earlier(seed=3)), []):
        pass
    for same in (Later(seed=3), Later(seed=3, steps=100)):
        job = Job(tmp_path, False, described(same), [])
        assert as_started(same, job.started_with()) == Later(seed=3, steps=100)
        with open_run(tmp_path, job.wanted, []):
            assert json.loads((tmp_path / "run.json").read_text())["settings"] == {"steps": 100, "seed": 3}
    for key, other in {"seed": Later(), "steps": Later(seed=3, steps=50), "added": Later(seed=3, added=False)}.items():
        assert Job(tmp_path, True, described(other), []).started_with() == {}
        assert Manifest.find(tmp_path).difference(described(other)) == f"a run with other settings ({key})"
