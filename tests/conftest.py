from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

import wqjax
from wqjax.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real monitoring data in ../shared is absent")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests and the commands that they start share one compilation cache, which is not the user's."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp().parent / "wqjax-test-cache"))
        yield


@pytest.fixture(scope="session")
def rivers():
    """Five simulated stations, weekly for over two years, with three plain numeric variables."""
    return wqjax.simulate(stations=5, steps=130, seed=3)[["station", "time", "DO", "pH", "CODMn"]]


@pytest.fixture(scope="session")
def quick():
    """Settings that train the default network in a moment."""
    return {"horizon": 3, "training": {"members": 2, "steps": 40}}


@pytest.fixture
def cli():
    """Run a command in this process. A traceback fails the test."""

    def run(*words):
        return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)

    return run
