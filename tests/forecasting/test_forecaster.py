import itertools
import json

import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax import Forecaster, InputError
from wqjax.baselines import BASELINES
from wqjax.forecasting.training import prior
from wqjax.models.towers import TOWERS

QUANTILES = ["q0.1", "q0.5", "q0.9"]
TEST_FROM = "2017-01-02"


@pytest.fixture(scope="module")
def fitted(rivers, quick):
    return Forecaster(quick).fit(rivers)


def daily(**columns):
    length = len(next(iter(columns.values())))
    return pd.DataFrame({"time": pd.date_range("2023-01-01", periods=length), **columns})


def weights(forecaster):
    return np.concatenate([array.ravel() for _, array in sorted(forecaster.model.predictor.weights.items())])


def ratios(results):
    return 1 - results.metrics.set_index("variable")["skill"]


def test_the_table_keeps_the_contract(fitted, rivers):
    forecasts = fitted.predict(quantiles=[0.01, 0.75], limits=["DO>=8"])
    assert list(forecasts) == [
        *["station", "origin", "time", "variable", "forecast"],
        *["q0.01", "q0.1", "q0.5", "q0.75", "q0.9", "p_breach"],
    ]
    assert set(forecasts["origin"]) == {rivers["time"].max()}
    assert set(forecasts["time"] - forecasts["origin"]) == {pd.Timedelta(weeks=n) for n in (1, 2, 3)}
    assert (np.diff(forecasts.filter(like="q0")) > 0).all()
    oxygen = forecasts["variable"] == "DO"
    assert (forecasts["p_breach"].notna() == oxygen).all()
    assert ((forecasts["p_breach"] > 0.5) == (forecasts["forecast"] < 8))[oxygen].all()


def test_the_default_beats_persistence_with_honest_intervals():
    results = wqjax.backtest(wqjax.simulate(seed=5), horizon=2, training={"members": 2}, limits=["DO>=8"])
    assert (ratios(results) < 0.95).all()
    assert results.metrics["coverage_80"].mean() == pytest.approx(0.8, abs=0.04)
    brier = results.warning_scores.set_index("source")["brier"]
    assert brier["model"] < min(brier["persistence"], brier["climatology"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": "ridge"},
        {"model": "climatology"},
        {"refit_every": 12},
        {
            "inputs": {"scaling": "minmax", "outlier_deviations": 2, "interpolate": True, "select": {}},
            "targets": "DO",
        },
    ],
    ids=str,
)
def test_changing_all_data_after_an_origin_leaves_its_forecasts_unchanged(rivers, quick, settings):
    def forecasts(table, origin):
        everything = wqjax.backtest(table, quick, test_from=TEST_FROM, stride=2, **settings).forecasts
        return everything[everything["origin"] <= origin].drop(columns="observed")

    for origin in pd.Timestamp(TEST_FROM) + pd.to_timedelta([-7, 91], "D"):
        later = rivers["time"] > origin
        changed = rivers[later].assign(DO=-9999.0, pH=rivers["pH"] / 2, CODMn=500.0, zinc=1.0).iloc[::2]
        newcomer = changed.assign(station="a new station", time=changed["time"] + pd.Timedelta(days=30))
        altered = pd.concat([rivers[~later], changed, newcomer])
        pd.testing.assert_frame_equal(forecasts(altered, origin), forecasts(rivers, origin), check_exact=True)


def test_a_test_period_that_starts_inside_a_step_does_not_train_on_that_step():
    table = daily(x=np.sin(np.arange(400) / 9))
    options = {"model": "ridge", "step": "7D", "horizon": 1, "test_from": "2023-12-01"}
    usual = wqjax.backtest(table, **options).forecasts.iloc[0]
    assert usual["origin"] < pd.Timestamp("2023-11-30")
    changed = table.assign(x=table["x"].where(table["time"] <= usual["origin"], 3))
    assert wqjax.backtest(changed, **options).forecasts["forecast"].iloc[0] == usual["forecast"]


@pytest.mark.parametrize("model", [*BASELINES, "gated-hidden:mlp", "lstm"])
def test_every_kind_of_model_saves_and_loads(model, rivers, quick, tmp_path):
    forecaster = Forecaster(quick, model=model, targets=["DO"]).fit(rivers)
    forecaster.save(tmp_path / "saved")
    loaded = wqjax.load(tmp_path / "saved")
    pd.testing.assert_frame_equal(loaded.predict(), forecaster.predict())
    pd.testing.assert_frame_equal(loaded.predict(rivers), forecaster.predict())
    assert loaded.predict()["forecast"].between(2, 16).all()
    assert {path.name for path in (tmp_path / "saved/model").iterdir()} == {"model.json", "arrays.safetensors"}


@pytest.mark.parametrize(
    "sharing, tower", list(zip(itertools.cycle(["hard", "soft", "gate", "gated-hidden", "none"]), TOWERS))
)
def test_every_structure_and_tower_learns(sharing, tower, rivers):
    settings = {"training": {"members": 1, "steps": 60, "refit": False}, "network": {"width": 16, "depth": 1}}
    results = wqjax.backtest(rivers, settings, model=f"{sharing}:{tower}", horizon=3)
    assert ratios(results).mean() < 0.95


def test_naive_baselines_on_a_known_cycle():
    values = np.tile([1.0, 5, 3, 9, 2, 4], 30) + np.repeat(np.arange(30), 6) / 100
    table = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=180, freq="4h"), "x": values})
    expected = {
        "persistence": [values[-1]] * 8,
        "seasonal-naive": [*values[-6:], *values[-6:-4]],
        "climatology": [*values[-66:-60], *values[-66:-64]],  # the middle of 21 days
    }
    for model, forecasts in expected.items():
        assert Forecaster(model=model, horizon=8).fit(table).predict()["forecast"].tolist() == pytest.approx(forecasts)


def test_new_stations_with_few_readings_are_forecast(fitted, rivers):
    last = rivers["time"].max()
    newcomers = pd.DataFrame({"station": ["007", "007", "one"], "time": [last - pd.Timedelta(weeks=1), last, last]})
    forecasts = fitted.predict(newcomers.assign(do=[7.0, 7.2, 11.0]))
    assert forecasts.groupby("station")["forecast"].mean().to_dict() == pytest.approx({"007": 7.1, "one": 11}, abs=1)
    assert set(forecasts["variable"]) == {"do"}


def test_stopped_stations_are_named(rivers, quick, caplog):
    caplog.set_level("INFO", "wqjax")
    stopped = rivers[(rivers["station"] != "simulated-01") | (rivers["time"] < "2017-01-01")]
    results = wqjax.forecast(stopped, quick, model="persistence")
    assert "simulated-01" in set(results.left_out["station"]) - set(results.forecasts["station"])
    assert "simulated-01" in caplog.text.split("Left out")[-1]


@pytest.mark.parametrize("fault", [-9999.0, 70765.0])
def test_a_sensor_fault_is_listed_and_is_as_a_gap(fault, rivers, quick):
    last = rivers.index[rivers["time"] == rivers["time"].max()][0]
    faulty, gappy = rivers.copy(), rivers.copy()
    faulty.loc[[last - 40, last], "CODMn"], gappy.loc[[last - 40, last], "CODMn"] = fault, np.nan
    results = wqjax.forecast(faulty, quick)
    assert results.suspects.query("treatment != 'kept'")["value"].tolist() == [fault, fault]
    pd.testing.assert_frame_equal(results.forecasts, wqjax.forecast(gappy, quick).forecasts)


def test_small_and_odd_series(quick):
    falling = np.maximum(0, 1 - np.arange(60) / 55).round(3)
    table = daily(**{"DO": [8.0] * 60, "NH3-N": falling, "pH": [np.nan] * 58 + [7, 7.2]}).assign(station="A")
    forecasts = Forecaster(quick).fit(table, static=pd.DataFrame({"station": ["A"], "depth": [3]})).predict()
    by_variable = forecasts.set_index("variable")[QUANTILES]
    np.testing.assert_allclose(by_variable.loc["DO"], 8, atol=1e-3)
    assert by_variable.loc["NH3-N"].stack().between(0, 0.1).all()
    assert by_variable.loc["pH"].stack().between(6, 8.5).all()


def test_row_order_does_not_matter(fitted, rivers, quick):
    pd.testing.assert_frame_equal(
        Forecaster(quick).fit(rivers.sample(frac=1, random_state=0)).predict(), fitted.predict()
    )


def test_non_detects_are_bounds():
    """The true median is 1. Seven in ten values are reported only as under 3, and the rest are measured."""
    random = np.random.default_rng(0)
    truth, coarse = random.lognormal(0, 0.3, 1_200), random.random(1_200) < 0.7
    cells = pd.Series(np.where(coarse & (truth < 3), "<3", truth.round(3).astype(str)))

    def usual_forecast(column):
        return wqjax.backtest(daily(TP=column), horizon=1, training={"members": 2}).forecasts["forecast"].median()

    assert usual_forecast(cells) == pytest.approx(1, abs=0.3)
    assert usual_forecast(cells.str.lstrip("<")) == pytest.approx(3, abs=0.3)


@pytest.fixture(scope="module")
def rained_on():
    random = np.random.default_rng(0)
    rain = random.exponential(1, 900)
    table = daily(rain=rain, same_day=10 + 2 * rain + random.normal(0, 0.2, 900), next_day=20 - 2 * np.roll(rain, 1))
    return table.assign(rain=table["rain"].where(random.random(900) > 0.03))


def test_covariates_help_when_they_are_known_and_only_then(rained_on):
    options = {"horizon": 1, "training": {"members": 2}}
    past, future = (ratios(wqjax.backtest(rained_on, options, inputs={role: ["rain"]})) for role in ("past", "future"))
    assert past["next_day"] < 0.3 < 0.6 < past["same_day"]
    assert future["same_day"] < 0.3


def test_future_covariates_one_step_short(rained_on, quick, caplog):
    table = rained_on.fillna(1.0)
    table.loc[898:, ["same_day", "next_day"]] = np.nan
    forecasts = Forecaster(quick, inputs={"future": ["rain"]}).fit(table).predict()
    assert set(forecasts["origin"]) == {table["time"][897]}
    assert len(forecasts.dropna()) == 6
    assert "rain is given for 2 of the 3 steps" in caplog.text


def test_static_facts_may_have_blanks_and_give_groups(rivers, quick, tmp_path):
    path = tmp_path / "stations.csv"
    rows = [
        "Basin;Station;Height",
        "N;simulated-01;1,5",
        "N;simulated-02;",
        "S;simulated-03;4",
        ";simulated-04;2",
    ]
    path.write_text("\n".join(rows))
    results = wqjax.backtest(rivers, quick, static=path, out=tmp_path / "run")
    north = results.metrics_by_group.query("group == 'N'")["n"].sum()
    assert north == results.metrics_by_station.query("station <= 'simulated-02'")["n"].sum()
    assert wqjax.load(tmp_path / "run").model.encoder.static_features.numbers["Height"][0] == 2.5
    assert np.isfinite(wqjax.predict(tmp_path / "run", rivers).forecasts[QUANTILES]).all(axis=None)


def test_fine_tuning_starts_from_the_saved_weights(rivers, quick, tmp_path):
    wqjax.forecast(rivers, quick, out=tmp_path / "old")
    other = wqjax.simulate(stations=3, steps=60, seed=9)
    wqjax.forecast(other, start_from=tmp_path / "old", out=tmp_path / "still", training={"learning_rate": 1e-9})
    old, still = (wqjax.load(tmp_path / name) for name in ("old", "still"))
    np.testing.assert_allclose(weights(still), weights(old), atol=1e-5)
    assert not np.allclose(weights(old.fine_tune(other)), weights(still), atol=1e-3)
    with pytest.raises(InputError, match="keeps the saved model's horizon"):
        wqjax.forecast(other, start_from=tmp_path / "old", horizon=5)


def test_the_prior_fits_the_default_network_and_forecasts_untrained(rivers, fitted):
    assert prior.suits(fitted.model.predictor.architecture)
    untrained = {"members": 2, "steps": 5, "learning_rate": 1e-9}
    assert ratios(wqjax.backtest(rivers, horizon=3, training=untrained)).mean() < 0.9


def test_all_members_diverging_is_an_error(rivers, quick):
    with pytest.raises(InputError, match="diverged"):
        Forecaster(quick, training={"learning_rate": 1e20}).fit(rivers)


@pytest.mark.parametrize("file", ["arrays.safetensors", "model.json"])
def test_a_tampered_model_is_refused_and_runs_nothing(fitted, file, tmp_path):
    fitted.save(tmp_path / "saved")
    marker = tmp_path / "ran"
    (tmp_path / "saved/model" / file).write_bytes(f"cbuiltins\nopen\n(V{marker}\nVw\ntR.".encode())
    with pytest.raises(InputError, match="damaged"):
        wqjax.load(tmp_path / "saved")
    assert not marker.exists()


def test_a_model_from_a_newer_format_is_refused(fitted, tmp_path):
    fitted.save(tmp_path)
    path = tmp_path / "model/model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade wqjax"):
        wqjax.load(tmp_path)
