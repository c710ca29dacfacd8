from pathlib import Path

import numpy as np
import pandas as pd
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
def doe_rivers():
    """Ten stations over five years. Phosphate follows sewage, turbidity follows mud, and zinc neither."""
    rng = np.random.default_rng(0)
    keys = pd.MultiIndex.from_product(
        [[f"{number:02}" for number in range(10)], pd.date_range("2015-01-01", periods=60, freq="MS")],
        names=["station", "time"],
    )
    sewage = np.repeat(rng.permutation(np.linspace(-1.2, 1.6, 10)), 60) + rng.normal(0, 0.6, 600)
    mud = rng.normal(0, 1, 600)

    def level(typical, cause, noise=0.25):
        return (typical * np.exp(cause + rng.normal(0, noise, 600))).round(4)

    columns = {
        "DO (%)": 100 / (1 + level(0.3, sewage)),
        "BOD (mg/L)": level(4, sewage),
        "COD (mg/L)": level(18, 0.7 * sewage),
        "NH3-N (mg/L)": level(0.4, 1.2 * sewage),
        "SS (mg/L)": level(40, mud),
        "pH": level(7.3, 0, 0.03),
        "Phosphate (mg/L)": level(0.2, sewage, 0.3),
        "Turbidity (NTU)": level(20, mud, 0.4),
        "Zinc (ug/L)": level(30, 0),
    }
    return pd.DataFrame(columns, keys).reset_index()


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
