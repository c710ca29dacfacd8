import pandas as pd
import pytest

from wqjax import InputError, read


def table_of(*times, header="time"):
    return f"station,{header},DO\n" + "".join(f"A,{time},{number}.5\n" for number, time in enumerate(times))


@pytest.mark.parametrize(
    "written",
    [
        "2024-01-31T14:30",
        "2024/1/31 14:30:00",
        "31/01/2024 14:30",
        "1/31/2024 2:30 PM",
        "1/31/24 2:30:00 p.m.",
        "31.01.2024 14:30",
        "31.01.2024 14.30",
        "31/01/2024 14h30",
        "31-Jan-2024 14:30",
        "31JAN2024 14:30",
        '"Wed, January 31st, 2024 2:30pm"',
        "2024年1月31日 14时30分",
        "2024/1/31 下午2:30",
        "202401311430",
        "20240131T143000Z",
        "2024-01-31T14:30:00.000+08:00",
        "2024-01-31 14:30 EST",
        "45322.6041667",
        "1706711400",
        "1706711400000",
    ],
)
def test_one_moment_however_it_is_written(cells, written):
    assert cells(table_of(written), "time") == ["2024-01-31 14:30"]


@pytest.mark.parametrize(
    ("header", "written"),
    [
        ("Date,Time", "2024-01-31,14:30"),
        ("Time,Date", "2:30 PM,01/31/2024"),
        ("Date,Time", "20240131,1430"),
        ("Date,Time", "45322,0.60416667"),
        ("Date,Time", "2024-01-31 00:00:00,1899-12-30 14:30:00"),
        ("Date,Time,AM/PM", "2024-01-31,2:30,PM"),
        ("Besucht,Um", "31.01.2024,14:30"),
        ("year,month,day,hour,minute", "2024,1,31,14,30"),
    ],
)
def test_a_time_in_several_columns(cells, header, written):
    assert cells(table_of(written, header=header), "time variable") == [("2024-01-31 14:30", "DO")]


@pytest.mark.parametrize("written", ["2024-01-31 14", " 2024-01-31 14", "31.01.2024 14"])
def test_an_hour_without_minutes(cells, written):
    assert cells(table_of(written), "time") == ["2024-01-31 14:00"]


def test_a_column_of_am_and_pm_moves_only_a_clock(cells):
    text = table_of("2024-01-30,12:05,AM", "2024-01-30,12:05,PM", "2024-01-30,13:05,PM", header="date,time,am/pm")
    assert cells(text, "time") == ["2024-01-30 00:05", "2024-01-30 12:05", "2024-01-30 13:05"]
    assert cells(table_of("2024-01-30,PM", header="date,am/pm"), "time") == ["2024-01-30 00:00"]


def test_the_hours_around_midnight_and_noon(cells):
    text = table_of("1/30/2024 12:05 AM", "1/30/2024 12:05 PM", "1/30/2024 24:00")
    assert cells(text, "time") == ["2024-01-30 00:05", "2024-01-30 12:05", "2024-01-31 00:00"]


@pytest.mark.parametrize(
    ("header", "written", "expected"),
    [
        ("month", "2024-02", "2024-02-01"),
        ("date", "Feb 2024", "2024-02-01"),
        ("year,month", "2024,Feb", "2024-02-01"),
        ("year,week", "2024,5", "2024-01-29"),
        ("year", "2024", "2024-01-01"),
        ("date", "31/01/65", "1965-01-31"),
        ("Date (DD/MM/YYYY)", "01/02/2024", "2024-02-01"),
        ("Date (MM/DD/YYYY)", "01/02/2024", "2024-01-02"),
    ],
)
def test_dates_without_a_time_of_day(cells, header, written, expected):
    assert cells(table_of(written, header=header), "time") == [f"{expected} 00:00"]


def test_ambiguous_dates_need_a_flag(cells):
    text = table_of("01/02/2024", "01/03/2024")
    with pytest.raises(InputError, match=r"row 2: '01/02/2024' is ambiguous.*--dayfirst"):
        cells(text, "time")
    assert cells(text, "time", dayfirst=True) == ["2024-02-01 00:00", "2024-03-01 00:00"]
    assert cells(text, "time", dayfirst=False) == ["2024-01-02 00:00", "2024-01-03 00:00"]


def test_a_later_file_settles_the_order_of_day_and_month(tmp_path):
    (tmp_path / "a.csv").write_text(table_of("01/02/2024"))
    (tmp_path / "b.csv").write_text(table_of("15/02/2024"))
    assert read(tmp_path)["time"].tolist() == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-15")]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (("13/02/2024", "02/14/2024"), {}, "row 2.*day first.*row 3.*month"),
        (("02/14/2024",), {"dayfirst": True}, "cannot be read with --dayfirst"),
        (("17/07/26", "17/07/27", "17/07/28"), {}, "year could come first"),
        (("04-01 04:00",), {}, "no year.*--year"),
        (("Jan-24", "Feb-24"), {}, "no year.*date_format"),
        (("2024-01-01", "", ""), {}, "row 3 has no time.*Unmerge"),
        (("1", "2", "3"), {}, "no time column.*--time"),
        (("soon", "later"), {"time": "time"}, "row 2: 'soon' is not a time"),
        (("2024-01-01 10:00 XYT", "2024-06-01 10:00 XYST"), {}, "time zone 'xyt' is unknown"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(observe, times, options, message):
    with pytest.raises(InputError, match=message):
        observe(table_of(*times), **options)


@pytest.mark.parametrize("direction", [1, -1])
def test_times_without_a_year_run_on_past_new_year(cells, direction):
    text = table_of(*["12-30 20:00", "12-31 20:00", "01-01 04:00", "02-29 04:00"][::direction])
    expected = ["2023-12-30 20:00", "2023-12-31 20:00", "2024-01-01 04:00", "2024-02-29 04:00"]
    assert cells(text, "time", year=2023) == expected


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M%z", "%Y-%m-%d %H:%M %Z", "%m/%d/%Y %I:%M %p,%Z", None])
@pytest.mark.parametrize("start", ["2023-03-11 20:00", "2023-11-04 20:00"])
def test_a_clock_change_neither_loses_nor_doubles_an_hour(observe, start, form):
    hours = pd.date_range(start, periods=12, freq="h", tz="America/New_York")
    if form:
        header = "time,tz_cd" if "," in form else "time"
        table = observe(table_of(*hours.strftime(form), header=header), dayfirst=False).table
    else:
        table = read(pd.DataFrame({"DO": [number + 0.5 for number in range(12)]}, hours))
    assert table["time"].tolist() == hours.tz_convert("Etc/GMT+5").tz_localize(None).tolist()
    assert table["value"].tolist() == [number + 0.5 for number in range(12)]


def test_logger_files_in_summer_and_winter_time_share_one_clock(tmp_path):
    (tmp_path / "a.csv").write_text(table_of("2023-11-01 12:00", header='"Date Time, GMT-04:00"'))
    (tmp_path / "b.csv").write_text(table_of("2023-11-09 12:00", header='"Date Time, GMT-05:00"'))
    assert read(tmp_path)["time"].dt.hour.tolist() == [11, 12]


def test_a_row_without_a_readable_time_is_counted(observe):
    observations = observe(table_of("2024-01-01", "2024-02-30", "2024-03-01", "Total", "2024-04-01"))
    assert observations.table["value"].tolist() == [0.5, 2.5, 4.5]
    assert "2 rows: no readable time" in observations.summary()
    assert "row 3, '2024-02-30'" in observations.summary()
