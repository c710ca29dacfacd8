import html
import re

import numpy as np
import pandas as pd
import pytest

import wqjax

NAMES = ["=1+1", "</script><img src=x onerror=document.title='run'>", "007", "闸口", "Río Ñuble"]


@pytest.fixture(scope="session")
def awkward(rivers):
    """The rivers under names that a page could misread, with units and places. Station 007 has fallen silent."""
    number = pd.factorize(rivers["station"])[0]
    places = {"River": np.where(number > 2, "Tweed", "<b>Ouse</b>"), "Lat": 55 + number / 10, "Long": -2.0 - number % 2}
    table = rivers.assign(station=np.array(NAMES)[number], **places)
    table = table[(table["station"] != "007") | (table["time"] < "2016-06")]
    return table.rename(columns={"DO": "溶解氧(mg/L)", "CODMn": "<i>x</i>"})


@pytest.fixture(scope="session")
def forecast_run(awkward, quick, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    wqjax.forecast(awkward, quick, limits=["DO>=8"], out=folder)
    return folder


@pytest.fixture(scope="session")
def backtest_run(awkward, tmp_path_factory):
    folder = tmp_path_factory.mktemp("backtest")
    wqjax.backtest(awkward, model="climatology", horizon=2, limits=["DO>=8", "pH<=13"], out=folder)
    return folder


@pytest.fixture(scope="session")
def steady():
    """Two stations of white noise, far below and far above a limit of 5, and a third that has stopped."""
    index = pd.MultiIndex.from_product(
        [["low", "high", "gone"], pd.date_range("2020-01-01", periods=200)], names=["station", "time"]
    )
    oxygen = np.repeat([2.0, 9.0, 9.0], 200) + np.random.default_rng(0).normal(0, 0.2, 600)
    return pd.DataFrame({"DO (mg/L)": oxygen}, index)[:-50].reset_index()


@pytest.fixture(scope="session")
def text_of():
    """What a page says without its scripts."""

    def read(path):
        body = path.read_text(encoding="utf-8").rpartition("<body>")[2]
        return " ".join(html.unescape(re.sub(r"(?s)<script.*?</script>|<[^>]+>", " ", body)).split())

    return read
