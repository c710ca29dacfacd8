import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from wqjax.cli import main


@pytest.fixture
def sheet():
    """Makes one station's daily samples from columns of values."""

    def make(columns):
        table = pd.DataFrame(columns)
        return table.assign(station="007", time=pd.date_range("2024-01-01", periods=len(table)))

    return make


@pytest.fixture(scope="session")
def run():
    return lambda *words: CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="session")
def rivers():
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
