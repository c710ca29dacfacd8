import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wqjax import InputError, read, simulate
from wqjax.data import Grid, Variable, build_panel, describe_variables, find_variable, infer_grid, panel


def tidy(times, **columns):
    return read(pd.DataFrame({"time": pd.DatetimeIndex(times), **(columns or {"DO": 8.0})}))


@pytest.mark.parametrize(
    ("start", "frequency", "step"),
    [
        ("2023-01-01 00:07", "15min", "15min"),
        ("2023-01-01 02:00", "4h", "4h"),
        ("2023-01-01 09:30", "D", "1D"),
        ("1965-01-04", "7D", "7D"),
        ("2023-01-04", "10D", "10D"),
        ("2023-01-04", "28D", "28D"),
        ("2023-01-01", "MS", "1M"),
        ("2023-01-31", "ME", "1M"),
        ("2023-01-15 12:00", pd.DateOffset(months=1), "1M"),
        ("2003-02-01", "2MS", "2M"),
        ("2003-03-31", "QE", "3M"),
        ("2003-02-01", "QS-FEB", "3M"),
        ("1980-01-01", "YS", "12M"),
    ],
)
def test_regular_data_keep_their_step_and_phase(start, frequency, step):
    times = pd.date_range(start, periods=40, freq=frequency)
    table = tidy(times[:30].delete([3, 4, 11]))
    grid = Grid.from_dict(json.loads(json.dumps(infer_grid(table).to_dict())))
    assert grid.step == step
    assert grid.times_at(grid.index_of(times[:1]) + np.arange(40)).tolist() == times.tolist()


def test_irregular_visits_close_with_their_month():
    months = pd.date_range("2020-01-01", periods=36, freq="MS")
    table = tidy(months + pd.to_timedelta(np.random.default_rng(0).integers(0, 28, 36), "D"))
    assert build_panel(table, infer_grid(table)).times.tolist() == (months + pd.offsets.MonthEnd()).tolist()


def test_monday_visits_at_any_hour_stay_on_mondays():
    mondays = pd.date_range("2024-01-01", periods=30, freq="7D")
    table = tidy(mondays + pd.to_timedelta(np.random.default_rng(0).integers(480, 1000, 30), "min"))
    assert build_panel(table, infer_grid(table)).times.normalize().tolist() == mondays.tolist()


def test_a_logger_whose_clock_wavers_fills_every_step():
    times = pd.date_range("2024-01-01", periods=200, freq="10min")
    wavering = np.random.default_rng(0).choice([-1, 0, 1], 200, p=[0.15, 0.7, 0.15])
    table = tidy(times + pd.to_timedelta(wavering, "s"))
    grid = infer_grid(table)
    assert (grid.step, build_panel(table, grid).mask.sum()) == ("10min", 200)


@given(
    st.lists(st.datetimes(pd.Timestamp("1950"), pd.Timestamp("2030")), min_size=1, max_size=20),
    st.sampled_from(["7min", "4h", "1D", "7D", "1M", "3M", "1Y"]),
)
def test_a_reading_goes_to_the_first_step_not_before_it(times, step):
    times = pd.DatetimeIndex(times)
    grid = infer_grid(pd.DataFrame({"station": "A", "variable": "DO", "time": times}), step)
    indices = grid.index_of(times)
    assert (grid.times_at(indices) >= times).all()
    assert (grid.times_at(indices - 1) < times).all()


@pytest.mark.parametrize("step", ["0D", "fortnight", "-1h", "999Y"])
def test_bad_steps(step):
    with pytest.raises(InputError, match="not a time step"):
        infer_grid(tidy(["2024-01-01"]), step)


def test_a_step_holds_the_mean_of_its_good_readings():
    written = ["8", "-9999", "9", "-9999", "-999", "-9999", "<1", "<2", None, "<1", "2", "6"]
    table = tidy(pd.date_range("2024-01-01 01:00", periods=12, freq="h"), DO=written)
    built = build_panel(table, Grid(3 * 3600))
    assert built.times.hour.tolist() == [3, 6, 9, 12]
    assert built.values[:, 0, 0].tolist() == pytest.approx([8.5, np.nan, 1.5, 3], nan_ok=True)
    assert built.ranges[[0, 3], 0, 0].tolist() == [[8, 9], [1, 6]]
    assert built.censored[:, 0, 0].tolist() == [0, 0, -1, 0]


@pytest.mark.parametrize(
    ("replicates", "value"), [(["<10", "1.0"], 1), ([">2400", "3000"], 3000), (["<10", "1", "3"], 2), (["<1", "3"], 2)]
)
def test_a_bound_gives_way_to_the_values_that_it_agrees_with(replicates, value):
    built = build_panel(tidy(["2024-01-01"] * len(replicates), Pb=replicates), Grid(86_400))
    assert (built.values.item(), built.censored.item()) == (value, 0)


def test_the_panel_is_the_pivot_of_shuffled_unequal_series():
    wide = simulate(steps=80).drop(columns="NH3-N")
    table = read(wide.sample(frac=1, random_state=0))
    built = build_panel(table, infer_grid(table))
    for position, variable in enumerate(built.variables):
        expected = wide.pivot(index="time", columns="station", values=variable.name).asfreq("7D")
        assert list(built.stations) == expected.columns.tolist()
        np.testing.assert_array_equal(built.values[..., position], expected.to_numpy(np.float32))


def test_a_models_variables_are_matched_and_converted():
    wanted = [Variable("氨氮(mg/L)", "NH3-N", "mg/L"), Variable("pH", "pH"), Variable("foam")]
    table = tidy(["2024-01-01"], **{"Foam": 2.0, "Ammonia (µg/L)": 250.0, "DO": 8.0})
    np.testing.assert_array_equal(build_panel(table, Grid(86_400), wanted).values, [[[0.25, np.nan, 2]]])
    with pytest.raises(InputError, match="Cannot convert"):
        build_panel(tidy(["2024-01-01"], **{"foam (m)": 1.0}), Grid(86_400), [Variable("foam (m)", None, "°C")])


def test_bounds_are_in_the_files_unit():
    table = tidy(["2024-01-01"], **{"DO": 8, "foam": 1, "pH": 7, "Temp (°F)": 50})
    assert [(each.lower, each.upper) for each in describe_variables(table)] == [
        (0, None),
        (None, None),
        (0, 14),
        (23, 212),
    ]


def test_only_flow_that_reverses_is_unbounded():
    times = pd.date_range("2024-01-01", periods=4)
    assert describe_variables(tidy(times, flow=[3, -9999, 2, 1]))[0].lower == 0
    assert describe_variables(tidy(times, flow=[3, -1, -2, -3]))[0].lower is None


def test_a_variable_is_found_by_name_or_indicator():
    variables = describe_variables(tidy(["2024-01-01"], **{"Cond": 1, "SpCond": 2, "溶解氧(mg/L)": 8}))
    assert [find_variable(variables, word) for word in ("do", "溶解氧", "COND", "spcond")] == [2, 2, 0, 1]
    with pytest.raises(InputError, match=r"several variables. Choose from: Cond \[conductivity\], SpCond"):
        find_variable(variables, "conductivity")
    with pytest.raises(InputError, match="'TP' is not a variable"):
        find_variable(variables, "TP")


@pytest.mark.parametrize("frequency", ["15min", "7D", "MS"])
@pytest.mark.parametrize("year", [2202, 1022])
def test_a_mistyped_year_is_named(frequency, year):
    table = tidy([*pd.date_range("2022-01-01", periods=30, freq=frequency), pd.Timestamp(year, 3, 1)])
    with pytest.raises(InputError, match=f"{year}-03-01.*Correct the year"):
        build_panel(table, infer_grid(table))


def test_the_size_limit_admits_large_networks_and_refuses_beyond():
    assert panel.MAX_CELLS > 10_000 * 2_000 * 9
    table = tidy(["2000-01-01", "2020-01-01"])
    with pytest.raises(InputError, match=r"pass the limit.*--step"):
        build_panel(table, infer_grid(table, "1s"))
