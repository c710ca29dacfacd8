import numpy as np
import pandas as pd
import pytest

import wqjax


def test_a_series_figure_holds_its_readings_and_forecasts_but_no_fault(steady):
    steady = steady.copy()
    steady.loc[195, "DO (mg/L)"] = -9999
    forecasts = wqjax.forecast(steady, model="persistence", horizon=3).forecasts
    figure = wqjax.plots.forecast(forecasts, steady, "low", "DO", limits=["DO>=5"], history=10)
    band, observed, median, _ = figure.data
    rows = forecasts[forecasts["station"] == "low"]
    np.testing.assert_allclose(observed.y, steady["DO (mg/L)"][190:200].replace(-9999, np.nan), rtol=1e-6)
    assert list(median.y) == list(rows["forecast"])
    assert (max(band.y), min(band.y)) == (rows["q0.9"].max(), rows["q0.1"].min())
    assert (figure.layout.shapes[0].y0, figure.layout.yaxis.title.text) == (5, "mg/L")
    with pytest.raises(wqjax.InputError, match=r"no forecast of .* at 'gone'"):
        wqjax.plots.forecast(forecasts, steady, "gone", "DO")


def test_figures_of_a_stored_run_keep_names_as_text(forecast_run):
    results = wqjax.load_results(forecast_run)
    for figure in (
        wqjax.plots.skill(results.validation),
        wqjax.plots.importance(results.importance),
        wqjax.plots.gates(results.gates),
    ):
        assert "&lt;i&gt;x&lt;/i&gt;" in figure.data[0].y
    assert list(wqjax.plots.skill(results.validation).data[0].x) == list(results.validation["skill"])


def test_the_ranking_figure_follows_the_table(rivers):
    ranking = wqjax.train({"models": ["climatology", "seasonal-naive"], "horizon": 1}, data=rivers).ranking
    for table, column in ((ranking, "validation_mae_ratio"), (ranking.assign(ranked_on="test"), "mae_ratio")):
        first = wqjax.plots.ranking(table).data[0]
        assert dict(zip(first.y, first.x, strict=True)) == dict(zip(ranking["model"], ranking[column], strict=True))


def test_figures_take_a_csv_as_pandas_reads_it_and_explain_an_empty_table(steady, tmp_path):
    table = steady.assign(station=steady["station"].factorize()[0]).astype({"DO (mg/L)": str})
    table.loc[198, "DO (mg/L)"] = "<3"
    results = wqjax.forecast(table, model="persistence", horizon=3, out=tmp_path)
    figure = wqjax.plots.forecast(pd.read_csv(tmp_path / "forecasts.csv"), table, 0, "DO")
    assert (len(figure.data[2].y), list(figure.data[3].y)) == (3, [3])
    with pytest.raises(wqjax.InputError, match="no importances"):
        wqjax.plots.importance(results.importance)
