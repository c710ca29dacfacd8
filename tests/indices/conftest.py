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
def rivers(doe_rivers):
    return doe_rivers
