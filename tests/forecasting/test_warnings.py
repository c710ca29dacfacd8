"""Chances of a breach where readings are bounds, sit on the limit, or have stopped."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import wqjax
from wqjax.forecasting.calibration.conformal import Calibration
from wqjax.models.heads import KNOTS


def network(**columns):
    """One station's fixed readings, beside a second that varies, as in a real network."""
    times, varying = pd.date_range("2020", periods=120), np.random.default_rng(0).lognormal(0, 0.3, 120)
    fixed = pd.DataFrame({"station": "fixed", "time": times, **columns})
    other = {name: (float(str(np.ravel(text)[0]).lstrip("<>")) * varying).round(3) for name, text in columns.items()}
    return pd.concat([fixed, pd.DataFrame({"station": "other", "time": times, **other})]).astype(
        dict.fromkeys(columns, str)
    )


@pytest.mark.parametrize(
    ("reading", "limit", "chance"),
    [
        ("<1", "x<=0.05", np.nan),
        ("<1", "x>=0.5", np.nan),
        (">2400", "x<=5000", np.nan),
        ("<1", "x<=5", 0),
        ("<0.1", "x<=0.1", 0),
        ("0.05", "x<=0.05", 0),
        ("5", "x>=5", 0),
        ("<0.5", "x>=5", 1),
        (">2400", "x<=100", 1),
    ],
)
def test_a_series_that_never_changes(reading, limit, chance, quick, tmp_path):
    forecaster = wqjax.Forecaster(quick).fit(network(x=reading))
    forecaster.save(tmp_path)
    forecasts = wqjax.load(tmp_path).predict(limits=[limit]).set_index("station")
    np.testing.assert_allclose(forecasts.loc["fixed", "p_breach"], chance, atol=0.1)
    assert forecasts.loc["other", "p_breach"].notna().all()


def test_the_report_says_where_non_detects_hide_a_limit(tmp_path):
    results = wqjax.forecast(network(Hg="<1"), model="persistence", limits="Hg<=0.05", out=tmp_path)
    assert results.risks.set_index("station")["status"].to_dict() == {"other": "at risk", "fixed": "unknown"}
    assert "<small>its latest reading, or most recent ones, are" in (tmp_path / "report.html").read_text()


def test_a_class_names_the_indicator_that_has_stopped():
    table = network(DO=["1"] * 90 + [""] * 30, TP="0.05")
    classes = wqjax.forecast(table, model="persistence", horizon=1, limits="III").classes
    assert classes.set_index("station")["missing"].to_dict() == {"fixed": "DO", "other": ""}


@pytest.mark.parametrize("detected", [0, 0.05])
def test_a_variable_that_is_seldom_detected_leaves_another_ones_intervals_right(detected):
    """The first variable's knots are its true quantiles. The second is forecast well under its detection limit."""
    random, rows = np.random.default_rng(0), 1_000
    knots = np.broadcast_to(np.stack([logit(KNOTS), logit(KNOTS) / 100])[:, None], (rows, 2, 1, len(KNOTS)))
    below = random.random(rows) >= detected
    changes = np.stack([random.logistic(size=rows), np.where(below, 1, 1 + random.random(rows))], axis=1)[..., None]
    censored = np.stack([np.zeros(rows), -1 * below], axis=1)[..., None]
    units = np.ones((rows, 2))
    fitted = Calibration.fit(knots, changes, censored, units, shrink=False, learned_widths=True)
    np.testing.assert_allclose(fitted.stretch[0, 0, [1, 5]], 1, atol=0.2)
