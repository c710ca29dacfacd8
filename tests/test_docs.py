"""The manual's examples run as printed, and it lists what there is."""

import datetime
import re
import shlex
import shutil
from pathlib import Path

import pytest

import wqjax
from wqjax.forecasting.config import ForecastConfig
from wqjax.models.towers import TOWERS
from wqjax.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def examples(page):
    """Python blocks, and the `wqjax` lines of other blocks, in the page's order."""
    for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text(page)):
        if language == "python":
            yield code
        else:
            yield from (shlex.split(line, comments=True)[1:] for line in code.splitlines() if line.startswith("wqjax "))


@pytest.mark.parametrize("page", [page for page in PAGES if list(examples(page))])
def test_examples_run(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "configs", "configs")
    Path("exports").mkdir()
    rivers = wqjax.simulate(stations=2, steps=40).drop(columns=["temperature", "flow"])
    rivers["time"] += datetime.timedelta(weeks=230)  # across the examples' --test-from
    for name in ("rivers.csv", "exports/rivers.csv"):
        rivers.to_csv(name, index=False)
    for name, content in re.findall(r"(?s)`(\w+\.(?:yaml|py))`:\n\n```\w+\n(.*?)```", text(page)):
        Path(name).write_text(content)
    names = {"__name__": "example"}
    monkeypatch.setitem(TOWERS, "mean", None)  # so that the example's tower is removed afterwards
    for example in examples(page):
        if isinstance(example, str):
            exec(example, names)
        else:
            result = cli(*example)
            assert result.exit_code in (0, 3 * (example[0] == "monitor")), f"{example}: {result.output}"


def test_links_lead_somewhere():
    broken = []
    for page, path in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
            target = path.parent / file if file else path
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8")) if anchor else []
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page}: {file}#{anchor}")
    assert broken == []


def test_every_setting_is_documented():
    keys = []
    for name, value in ForecastConfig():
        keys += [f"{name}.{key}" for key, _ in value] if isinstance(value, Settings) else [name]
    assert [key for key in keys if f"`{key}`" not in text("settings")] == []


def test_every_public_name_is_documented():
    assert [
        name for name in [*wqjax.__all__, *wqjax.plots.__all__] if not re.search(rf"`{name}\b", text("python"))
    ] == []
