import gzip
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from wqjax import InputError, read
from wqjax.cli import main
from wqjax.reading import read_observations
from wqjax.reading.containers import sources

WIDE = pd.DataFrame(
    {
        "station": ["007", "007", "B"],
        "time": pd.to_datetime(["2024-01-01 06:00", "2024-01-02 06:00", "2024-01-01 06:00"]),
        "DO": [8.125, np.nan, 7.0],
        "pH": [7.1, 7.2, 7.3],
    }
)
EXPECTED = [
    ["007", pd.Timestamp("2024-01-01 06:00"), "DO", 8.125],
    ["007", pd.Timestamp("2024-01-01 06:00"), "pH", 7.1],
    ["007", pd.Timestamp("2024-01-02 06:00"), "pH", 7.2],
    ["B", pd.Timestamp("2024-01-01 06:00"), "DO", 7.0],
    ["B", pd.Timestamp("2024-01-01 06:00"), "pH", 7.3],
]
CSV = WIDE.to_csv(index=False, lineterminator="\n")


def readings_of(source, **options):
    return read(source, **options)[["station", "time", "variable", "value"]].values.tolist()


def save_zstd(path):
    with pa.output_stream(str(path), compression="zstd") as stream:
        stream.write(CSV.encode())


@pytest.mark.parametrize(
    ("name", "save"),
    [
        *((f"a.csv{suffix}", WIDE.to_csv) for suffix in ("", ".gz", ".bz2", ".xz", ".zip")),
        ("a.csv.zst", save_zstd),
        ("a.xlsx", WIDE.to_excel),
        ("a.parquet", WIDE.set_index(["station", "time"]).to_parquet),
    ],
)
def test_containers(tmp_path, name, save):
    save(tmp_path / name)
    assert readings_of(tmp_path / name) == EXPECTED
    assert readings_of(tmp_path) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        WIDE,
        WIDE.set_index("time").rename_axis(None),
        WIDE.astype(object),
        WIDE.convert_dtypes(),
        WIDE.astype({"station": "category"}),
        WIDE.melt(["station", "time"]),
        WIDE.melt(["station", "time"], var_name="what"),
        WIDE.astype({"pH": "float32"}),
        WIDE.assign(tags=[["a"], [], None], checked=True),
        [WIDE[:1], WIDE],
    ],
)
def test_data_frames(frame):
    assert readings_of(frame) == EXPECTED


def test_columns_named_by_options():
    frame = WIDE.melt(["station", "time"]).set_axis(["a", "b", "c", "d"], axis=1)
    assert readings_of(frame, station="A", time="b", variable_column="c", value_column="d") == EXPECTED
    with pytest.raises(InputError, match=r"no column 'site'. Give --station one of: a, b, c, d"):
        read(frame, station="site")


@pytest.mark.parametrize(
    "text",
    [
        CSV + ",,,\n\n",
        CSV.replace("7.1\n", "7.1,\n") + "Exported by the agency\n",
        CSV.replace("\n", "\r\r\n"),
        '# the 6" pipe\nDate,2024-05-01\nBy,me\n' + CSV,
        CSV.replace("pH\n", "pH\n,,mg/L,-\n"),
        CSV.replace("B,", "station,time,DO,pH\nB,"),
    ],
)
def test_untidy_text(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert readings_of(tmp_path / "a.csv") == EXPECTED


def test_an_accent_far_down_a_windows_file(observe):
    rows = "".join(f"A,{time},8\n" for time in pd.date_range("2020", periods=12_000, freq="h"))
    table = observe(f"station,time,DO\n{rows}Río,2020-01-01 00:00:00,9\n", encoding="cp1252").table
    assert table["station"].iloc[-1] == "Río"


def test_plain_text_needs_no_word_on_its_encoding(observe):
    assert "--encoding" not in observe("time,DO\n2024-01-01,8\n").summary()


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "a.csv").write_bytes("station,time,DO\nВолга,2024-01-01,8\n".encode("cp1251"))
    assert "--encoding" in read_observations(tmp_path / "a.csv").summary()
    assert read(tmp_path / "a.csv", encoding="cp1251")["station"].tolist() == ["Волга"]


def test_a_logger_file_with_units_below_the_header(cells):
    text = '"TOA5","Weir","CR1000"\n"TIMESTAMP","RECORD","Temp","Level"\n"TS","RN","Deg F","ft"\n'
    text += '"","","Avg","Smp"\n"2024-01-01 00:00:00",0,50,"NAN"\n'
    assert cells(text, "indicator value unit") == [("temperature", 50, "°F")]


def test_usgs_sites_with_a_table_each(cells):
    def site(number, series, code, description, value):
        return (
            f"#\n#    TS   parameter     Description\n#    {series}  {code}  {description}\n#\n"
            f"agency_cd\tsite_no\tdatetime\t{series}_{code}\t{series}_{code}_cd\n5s\t15s\t20d\t14n\t10s\n"
            f"USGS\t{number}\t2024-01-01\t{value}\n"
        )

    oxygen = "Dissolved oxygen, water, unfiltered, milligrams per liter"
    text = site("01", 69928, "00300", oxygen, "8\tP") + site("02", 5, "00400", "pH, standard units", "7\tP")
    text += site("03", 70001, "00300", oxygen, "0.2\tP:<")
    assert cells(text, "station variable indicator value censored") == [
        ("01", "69928_00300", "DO", 8, ""),
        ("02", "5_00400", "pH", 7, ""),
        ("03", "69928_00300", "DO", 0.2, "<"),
    ]


def test_a_workbook_with_a_sheet_for_each_station(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"Notes": ["Sampled by boat"], "By": ["us"]}).to_excel(workbook, sheet_name="About")
        for station, rows in WIDE.groupby("station"):
            rows.drop(columns="station").to_excel(workbook, sheet_name=station, index=False, startrow=2)
    assert readings_of(tmp_path / "a.xlsx") == EXPECTED


def test_a_folder_names_what_it_skips_and_passes_over_runs(tmp_path):
    (tmp_path / "run").mkdir()
    files = {
        "a.csv": CSV,
        "notes.md": "",
        "sites.csv": "station,lat\nB,1\n",
        "run/run.json": "",
        "run/b.csv": CSV.replace("B", "C"),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    observations = read_observations(tmp_path)
    assert readings_of(observations) == EXPECTED
    assert "notes.md" in observations.summary()
    assert "sites.csv" in observations.summary()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"station,time,DO\n", "a header but no rows"),
        (b"station,DO\nA,8\n", "no time column"),
        (b"A,2024-01-01,8\nA,2024-01-02,9\n", "no header row"),
        (b"station,time,remark\nA,2024-01-01,fine\n", "no numbers"),
        (np.random.default_rng(0).bytes(5_000), "binary file"),
        (b"time,pH,DO\n2024-01-01,7,8 mg/L\n", "row 2: '8 mg/L' in 'DO' has its unit beside the number"),
        (b'{"thead": ["time"], "tbody": []}', "JSON"),
        (gzip.compress(CSV.encode())[:-20], "damaged or cut short"),
        (f"{CSV}\nstation,time,pH,DO\nC,2024-01-01,7,9\n".encode(), "row 6 starts another table, with 'pH' below 'DO'"),
        (
            b"Site: A\ntime,DO\n2024-01-01,8\nSite: B\ntime,DO\n2024-01-02,9\n",
            "row 4 starts another table, for station",
        ),
        (b"station,origin,time,variable,forecast\nA,2024-01-01,2024-01-02,DO,8\n", "results, not readings"),
        (b"PK\x03\x04 and no more", "damaged or cut short"),
        (CSV.replace("8.125", "8,125").encode(), "row 2 has 5 cells, but the header has 4"),
        (CSV.replace("7.2", '"7.2').encode(), "row 3 opens a quote"),
        (b"time," + b",".join(b"v%d" % n for n in range(10_001)) + b"\n", "the limit of 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_exit_with_one_message(tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content)
    result = CliRunner().invoke(main, ["inspect", str(tmp_path / "bad.csv")])
    assert result.exit_code == 2
    assert "bad.csv" in result.stderr
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_files_that_unpack_beyond_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_BYTES", 10_000)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CSV.encode() * 1_000))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", CSV * 1_000)
    for name in ("a.csv.gz", "a.zip"):
        with pytest.raises(InputError, match="the limit for one file"):
            read(tmp_path / name)


def test_a_stray_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["time", "DO"])
    workbook.active["XFD5000"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="more columns than the limit"):
        read(tmp_path / "a.xlsx")


def test_inspect_accounts_for_gaps_faults_and_non_detects(tmp_path):
    (tmp_path / "a.csv").write_text(
        "station,time,NH3-N (mg/L)\n=A,2024-01-01,<0.1\n=A,2024-01-02,-9999\n"
        "=A,2024-01-03,0.5\n=A,2024-01-04,oops\n=A,2024-01-05,-0.25\n"
    )
    result = CliRunner().invoke(main, ["inspect", str(tmp_path / "a.csv"), "--out", str(tmp_path / "tidy.csv")])
    said = " ".join(result.stdout.split())
    assert "NH3-N (mg/L) NH3-N mg/L 4 1 0 1 -9999" in said
    for part in (
        "Time step 1D: 5 steps, 2024-01-01 to 2024-01-05.",
        "1 cell: not a number",
        "2 suspect values",
        "missing-value code",
    ):
        assert part in said
    assert (tmp_path / "tidy.csv").read_text().splitlines()[::4] == [
        "station,time,variable,indicator,value,unit,censored",
        "'=A,2024-01-05T00:00:00,NH3-N (mg/L),NH3-N,-0.25,mg/L,",
    ]


def test_inspect_works_without_a_time_grid(tmp_path):
    (tmp_path / "a.csv").write_text("station,time,DO\nA,2024-01-01,8\nB,2024-03-01,9\n")
    result = CliRunner().invoke(main, ["inspect", str(tmp_path / "a.csv")])
    assert result.exit_code == 0
    assert "No time grid" in result.stdout


def test_plain_csv_loads_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text(CSV.replace("DO", "Temp (°C)"), encoding="utf-8")
    script = (
        "import sys; from wqjax.data import *; from wqjax import read; describe_variables(read(sys.argv[1]));"
        "print(*{'pint', 'openpyxl', 'python_calamine', 'jax'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "a.csv"], text=True).strip() == ""
