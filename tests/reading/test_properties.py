"""Random tables in random dialects read back as written, and damaged ones fail only with a message."""

import contextlib
import csv
import io
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from wqjax import InputError, read
from wqjax.reading import read_observations
from wqjax.reading.inspection import describe
from wqjax.storage.files import write_table

STATIONS = {
    "utf-8": ["01646500", "NA", "=1+1", 'The "Weir", east; upper', "../x", "闸口", "Río Süd"],
    "cp1252": ["01646500", "Río Süd", "München"],
    "gbk": ["01646500", "闸口", "珠尔山"],
}
VARIABLES = {"gbk": ["水温(℃)", "溶解氧(mg/L)"], "other": ["Temp (°C)", "DO, mg/L", "pH", "-foam"]}
TIME_FORMATS = [
    "%Y-%m-%dT%H:%M",
    "%Y/%m/%d %H:%M:%S",
    "%d/%m/%Y %H:%M",
    "%m/%d/%Y %I:%M %p",
    "%d.%m.%Y %H:%M",
    "%d %b %Y %H:%M",
]


@st.composite
def saved_tables(draw):
    """A file's bytes, and the readings that it holds."""
    encoding = draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "gbk"]))
    stations = draw(st.lists(st.sampled_from(STATIONS.get(encoding, STATIONS["utf-8"])), min_size=1, unique=True))
    variables = draw(st.lists(st.sampled_from(VARIABLES.get(encoding, VARIABLES["other"])), min_size=1, unique=True))
    # The first day is past the 12th, so that the order of day and month can be told.
    minutes = [0, *draw(st.lists(st.integers(1, 10**6), max_size=3, unique=True))]
    times = [datetime(2021, 3, 25) + timedelta(minutes=each) for each in minutes]
    cell = st.tuples(st.integers(-(10**6), 10**6).map(lambda number: number / 100), st.sampled_from(["", "", "<", ">"]))
    readings = {(station, time, name): draw(cell) for station in stations for time in times for name in variables}

    delimiter, time_format = draw(st.sampled_from(",;\t|")), draw(st.sampled_from(TIME_FORMATS))
    mark, two_columns, long = draw(st.sampled_from(".,")), draw(st.booleans()), draw(st.booleans())

    def key(station, time):
        text = time.strftime(time_format)
        clock = text.index(":") - 2
        return [station, *([text[: clock - 1], text[clock:]] if two_columns else [text])]

    def number(value, sign):
        return f"{sign}{value:.2f}".replace(".", mark)

    case = draw(st.sampled_from([str.lower, str.upper, str.title]))
    header = [case(name) for name in ["station", *(["date", "time"] if two_columns else ["timestamp"])]]
    if long:
        header += [case("parameter"), case("result")]
        rows = [[*key(station, time), name, number(*each)] for (station, time, name), each in readings.items()]
    else:
        header += variables
        rows = [
            [*key(station, time), *(number(*readings[station, time, name]) for name in variables)]
            for station in stations
            for time in times
        ]
    order, padding = draw(st.permutations(range(len(header)))), draw(st.sampled_from(["", " "]))
    rows = [[padding + row[column] + padding for column in order] for row in [header, *draw(st.permutations(rows))]]
    rows.insert(draw(st.integers(0, len(rows))), draw(st.sampled_from([[], [""] * len(header)])))
    title = draw(st.sampled_from([[], [["River survey, 2021"]], [["Exported", "2021-12-31"], []]]))
    text = io.StringIO()
    quoting, ending = (
        draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        draw(st.sampled_from(["\n", "\r\n", "\r"])),
    )
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(title + rows)
    return text.getvalue().encode(encoding), readings


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("properties") / "table.csv"


@settings(max_examples=100)
@given(saved_tables())
def test_any_dialect_reads_back(path, saved):
    content, readings = saved
    path.write_bytes(content)
    table = read(path)
    assert len(table) == len(readings)
    assert {(row.station, row.time, row.variable): (row.value, row.censored) for row in table.itertuples()} == readings


@given(saved_tables())
def test_the_tidy_table_reads_back_as_itself(path, saved):
    path.write_bytes(saved[0])
    table = read(path)
    write_table(table, path)
    pd.testing.assert_frame_equal(read(path), table)
    pd.testing.assert_frame_equal(read(table), table)


SAMPLES = [
    b"station,time,DO (mg/L),TP,TP_flag\nA,2024-01-01 10:00,8.5,0.1,<\n"
    b"A,2024-01-02 10:00,ND,0.2,\nB,2024-01-02 10:00,7,,\n",
    b"Title\nDatum;Zeit;tz;O2\n;;;mg/l\n30.01.24;9:30 PM;EST;1.234,5\n31.01.24;10:00;EDT;<0,5\n",
    b"site,date,parameter,result,unit,fraction,mdl\nA,12-31 04:00,Zinc,1,mg/l,Total,\nA,01-01 04:00,Zinc,ND,ug/l,,2\n",
    b"#  P00010 - Temperature, water, deg F\nsite_no\tsample_dt\tsample_tm\tr00010\tp00010\n"
    b"5s\t9d\t5d\t1s\t9s\n01\t1964-06-11\t0930\tU\t21\n",
    b"year,month,day,hour,pH\n2024,1,1,0,7\n2024,1,1,1,7\n",
    b"time,flow\n45322.5,1e3\n1706711400,-2\n20240131,3\n",
]
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#%'()+,-./019:;<>eT[|\xff"),
    "年²٣".encode(),
    b"9" * 25,
    b"time",
    b"1e999",
    b"",
]


def damaged(random):
    content = SAMPLES[random.integers(len(SAMPLES))]
    for _ in range(random.integers(1, 5)):
        start = random.integers(len(content) + 1)
        content = content[:start] + PIECES[random.integers(len(PIECES))] + content[start + random.integers(6) :]
    return content


@settings(max_examples=250)
@given(st.integers(0, 2**32).map(lambda seed: damaged(np.random.default_rng(seed))) | st.binary())
@example(SAMPLES[0])
def test_damaged_files_give_a_sound_table_or_a_message(path, content):
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        observations = read_observations(path, year=2023)
        table = observations.table
        assert np.isfinite(table["value"]).all()
        assert table.notna().all(axis=None)
        assert (table[["station", "variable"]] != "").all(axis=None)
        assert "Variables" in describe(observations)
