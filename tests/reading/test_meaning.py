import numpy as np
import pandas as pd
import pytest

import wqjax
from wqjax import InputError, read
from wqjax.data import convert
from wqjax.data.vocabulary import interpret


def column_of(*values, name="NH3-N", delimiter=","):
    rows = [("time", name), *((f"2024-01-{day:02}", value) for day, value in enumerate(values, 1))]
    return "".join(delimiter.join(row) + "\n" for row in rows)


def test_station_codes_stay_text(cells):
    codes = ["01646500", "1646500", "1E5", "=1+1", "NA", "null"]
    assert cells("site_no,date,DO\n" + "".join(f"{code},2024-01-01,8\n" for code in codes), "station") == codes


def test_another_case_is_the_same_station_unless_both_report_at_once(cells):
    text = "site,date,DO\nWeir,2024-01-01,1\nWeir,2024-01-02,2\nWEIR ,2024-01-03,3\n"
    text += "a,2024-01-01,4\nA,2024-01-01,5\n"
    assert cells(text, "station") == ["A", "Weir", "Weir", "Weir", "a"]


def test_a_station_column_is_found_by_what_it_separates(cells):
    text = "Pegel,Wetter,Datum,O2\n" + "".join(
        f"{name},sonnig,0{day}.01.2024,8\n" for name in ("Ost", "West") for day in (1, 2)
    )
    assert cells(text, "station") == ["Ost", "Ost", "West", "West"]


def test_merged_station_cells(cells):
    text = "station,date,DO\nA,2024-01-01,1\n,2024-01-02,2\nB,2024-01-01,3\n,2024-01-02,4\n"
    assert cells(text, "station value") == [("A", 1), ("A", 2), ("B", 3), ("B", 4)]


def test_files_without_a_station_column_are_named_without_their_year(tmp_path):
    for name, year in [("creek-2023", 2023), ("creek-2024", 2024), ("well_2001", 2024)]:
        (tmp_path / f"{name}.csv").write_text(f"date,DO\n{year}-01-01,8\n")
    assert read(tmp_path)["station"].tolist() == ["creek", "creek", "well_2001"]


def test_censoring_in_cells(cells):
    text = column_of("0.3", "<0.1", "< 0.2", ">2400", "≤0.05", "0.02L", "E0.4", "ND", "<LOD", "0.001", "TNTC")
    assert cells(text, "value censored") == [
        *[(0.3, ""), (0.1, "<"), (0.2, "<"), (2400, ">"), (0.05, "<"), (0.02, "<"), (0.4, "")],
        # The later 0.001 has no say in the bound of an earlier non-detect.
        *[(0.02, "<"), (0.02, "<"), (0.001, ""), (2400, ">")],
    ]


def test_a_laboratorys_marks_beside_the_number(cells):
    text = column_of("0.05 U", "0.05UJ", "0.3 J", "ND (0.02)", "ND<0.01", "1U")
    assert cells(text, "value censored") == [(0.05, "<"), (0.05, "<"), (0.3, ""), (0.02, "<"), (0.01, "<")]


@pytest.mark.parametrize("written", ["(0.5)", "0.5-", "–0.5", "- 0.5", "(0,5)"])
def test_other_ways_to_write_a_negative(cells, written):
    assert cells(column_of(written, "2", name="temperature", delimiter=";"), "value") == [-0.5, 2]


@pytest.mark.parametrize("flag", ["TP_flag", "TP qualifier", "remark_TP", "TP_cd"])
def test_a_qualifier_column_censors_its_own_variable(cells, flag):
    text = f"time,TN,TP (mg/L),{flag}\n2024-01-01,1,0.1,<\n2024-01-02,2,0.2,P\n2024-01-03,3,9,bad\n"
    assert cells(text, "value censored") == [(1, ""), (0.1, "<"), (2, ""), (0.2, ""), (3, "")]


def test_free_text_remarks_censor_nothing(cells):
    remarks = [
        "<",
        "A <",
        "U;J",
        "Present Above Quantification Limit",
        "left bank",
        "depth > 2 m",
        "bad smell",
    ]
    text = "time,parameter,value,remark\n" + "".join(
        f"2024-01-0{day},TP,1,{remark}\n" for day, remark in enumerate(remarks, 1)
    )
    assert cells(text, "censored") == ["<", "<", "<", ">", "", "", ""]


@pytest.mark.parametrize(("header", "role"), [("gauge_id,time,DO", "station"), ("site,what,time,value", "variable")])
def test_series_under_an_unusual_heading_are_not_averaged(cells, header, role):
    keys = ["01", "02"] if role == "station" else ["A,foam", "A,scum"]
    text = header + "".join(f"\n{key},2024-01-0{day},{day}" for key in keys for day in (1, 2))
    assert set(cells(text, role)) == {key.split(",")[-1] for key in keys}


def test_signs_that_belong_to_no_clear_column_are_refused(observe):
    with pytest.raises(InputError, match="row 2: 'sign' holds < or >"):
        observe("time,TN,sign,TP\n2024-01-01,1,<,0.1\n")


def test_a_portal_non_detect_takes_its_limit_and_that_limits_unit(cells):
    text = (
        "MonitoringLocationIdentifier,ActivityStartDate,ActivityTypeCode,ActivityMediaName,CharacteristicName,"
        "ResultSampleFractionText,ResultDetectionConditionText,ResultMeasureValue,ResultMeasure/MeasureUnitCode,"
        "DetectionQuantitationLimitMeasure/MeasureValue,DetectionQuantitationLimitMeasure/MeasureUnitCode\n"
        "S,2024-01-01,Sample-Routine,Water,Phosphorus,Total,,0.3,mg/l as P,0.01,mg/l\n"
        "S,2024-01-01,Sample-Routine,Water,Phosphorus,Dissolved,,0.1,mg/l as P,,\n"
        "S,2024-01-02,Sample-Routine,Water,Phosphorus,Total,Not Detected,,,20,ug/l\n"
        "S,2024-01-03,Quality Control Sample-Field Blank,Water,Phosphorus,Total,,0.001,mg/l,,\n"
        "S,2024-01-04,Sample-Routine,Sediment,Phosphorus,Total,,900,mg/kg,,\n"
    )
    assert cells(text, "variable indicator value unit censored") == [
        ("Phosphorus", "TP", 0.3, "mg/L", ""),
        ("Phosphorus, Dissolved", "TP-dissolved", 0.1, "mg/L", ""),
        ("Phosphorus", "TP", 0.02, "mg/L", "<"),
    ]


def test_mixed_units_are_converted_or_kept_apart(cells):
    rows = [
        ("temp", 10, "deg C"),
        ("Temp", 68, "deg F"),
        ("Temp", -9999, "deg F"),
        ("DO", 8, "mg/l"),
        ("DO", 90, "%"),
        ("foam", 1, "cups"),
        ("foam", 2, "pints"),
    ]
    text = "date,parameter,result,units\n" + "".join(
        f"2024-01-0{day},{name},{value},{unit}\n" for day, (name, value, unit) in enumerate(rows, 1)
    )
    assert cells(text, "variable indicator value unit") == [
        ("temp", "temperature", 10, "°C"),
        ("temp", "temperature", 20, "°C"),
        ("temp", "temperature", -9999, "°C"),
        ("DO (mg/L)", "DO", 8, "mg/L"),
        ("DO (%)", "DO-sat", 90, "%"),
        ("foam (cups)", "", 1, "cups"),
        ("foam (pints)", "", 2, "pints"),
    ]


def test_units_and_fractions_that_vary_down_a_wide_table(cells):
    text = "date,fraction,Fe,Fe unit,pH\n2024-01-01,Total,0.5,mg/L,7\n2024-01-02,Total,300,ug/L,\n"
    text += "2024-01-02,Dissolved,0.1,mg/L,8\n"
    assert cells(text, "indicator value") == [
        ("Fe", 0.5),
        ("pH", 7),
        ("Fe", 0.3),
        ("Fe-dissolved", 0.1),
        ("pH", 8),
    ]


def test_a_unit_that_changes_between_files(tmp_path):
    (tmp_path / "a.csv").write_text("station,date,Zinc (mg/L)\nA,2023-01-01,0.2\n")
    (tmp_path / "b.csv").write_text("STATION,DATE,ZINC (UG/L)\nA,2024-01-01,150\n")
    assert read(tmp_path)[["variable", "value"]].values.tolist() == [
        ["Zinc (mg/L)", 0.2],
        ["Zinc (mg/L)", 0.15],
    ]


def test_columns_of_one_table_are_never_merged(cells):
    text = "time,pH,pH mV,Temp (°C),Temp (°F),DO,DO,do (%)\n2024-01-01,7,-80,10,50,8,9,90\n"
    assert sorted(cells(text, "value")) == [-80, 7, 8, 9, 10, 50, 90]
    assert len(set(cells(text, "variable"))) == 7


def test_counters_coordinates_and_codes_are_not_variables(observe):
    observations = observe(
        ",No.,station,Lat,longitude,HUC8,method_code,date,year,foam\n0,1,A,51.2,-2.1,708,3,2024-01-01,2024,4\n"
    )
    assert observations.table["variable"].tolist() == ["foam"]
    assert "7 columns: codes, counters or coordinates" in observations.summary()


def test_a_stray_word_costs_one_cell_and_is_counted(observe):
    observations = observe(column_of("1.5", "broken", "n/a", "--", "inf", "2.5"))
    assert observations.table["value"].tolist() == [1.5, 2.5]
    assert "2 cells: not a number (first: 'broken' in NH3-N" in observations.summary()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1,5", "1.234,5", "2.000", "<0,02"], [1.5, 1234.5, 2000, 0.02]),
        (["1.5", "1,234.5", "2,000", "−3"], [1.5, 1234.5, 2000, -3]),
        (["7.125", "7.25", "8.5", "7,5"], [7.125, 7.25, 8.5, 7.5]),
        (["1,234", "2,345"], [1.234, 2.345]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["1 234,5", "1,5E-3", "１２"], [1234.5, 0.0015, 12]),
    ],
)
def test_decimal_marks(cells, written, expected):
    assert cells(column_of(*written, delimiter=";"), "value") == expected


@pytest.mark.parametrize("delimiter", ["\t", ";"])
def test_one_slip_of_the_finger_does_not_multiply_a_column(cells, delimiter):
    with pytest.raises(InputError, match="--decimal"):
        cells(column_of("7.125", "7.250", "7,5", delimiter=delimiter), "value")


def test_a_comma_that_could_be_either_needs_a_flag(cells):
    text = column_of("12", "1,234", delimiter="\t")
    with pytest.raises(InputError, match=r"row 3: '1,234'.*--decimal"):
        cells(text, "value")
    assert cells(text, "value", decimal="point") == [12, 1234]
    assert cells(text, "value", decimal="comma") == [12, 1.234]


def test_columns_that_differ_in_their_mark_settle_nothing_for_another(cells):
    text = "time;DO;TP;TN;E. coli\n2024-01-01;7,5;0.1;1.1;5.500\n2024-01-02;8,5;0.2;1.2;12\n"
    with pytest.raises(InputError, match=r"row 2: '5.500' in 'E. coli' is ambiguous"):
        cells(text, "value")
    assert cells(text, "value", decimal="comma")[:4] == [7.5, 5500, 1.1, 0.1]


def test_a_dash_in_the_row_of_units_leaves_the_unit_in_the_name(cells):
    assert cells("time,DO,Zinc (ug/L)\n,mg/L,-\n2024-01-01,8,3\n", "unit") == ["mg/L", "µg/L"]


def test_replicates_are_kept_and_repeated_rows_are_not(observe):
    rows = ["1,,7.1", "2,8,7.1", "3,8,7.1", "3,8,7.1"]
    observations = observe("date,Sample No,DO,pH\n" + "".join(f"2024-01-01,{row}\n" for row in rows))
    table = observations.table.assign(replicate=observations.replicate)
    assert table.groupby("variable")["replicate"].apply(list).to_dict() == {"DO": [1, 2], "pH": [0, 1, 2]}
    assert "1 row: exact repeats" in observations.summary()


@pytest.mark.parametrize(
    ("name", "indicator", "unit"),
    [
        ("溶解氧（mg/L）", "DO", "mg/L"),
        ("dissolved_oxygen_mg_l", "DO", "mg/L"),
        ("Dissolved oxygen (DO)", "DO", ""),
        ("DO%", "DO-sat", "%"),
        ("Temperature, air, degrees Celsius", "air-temperature", "°C"),
        ("WaterTemp_F", "temperature", "°F"),
        ("Temperature (soil)", "", ""),
        ("COD_Mn [mg/l]", "CODMn", "mg/L"),
        ("NH4 (mg/L)", "NH3-N", "mg/L as NH4"),
        ("NH4 (mg N/L)", "NH3-N", "mg/L"),
        ("Ammonium as N, µg/l", "NH3-N", "µg/L"),
        ("Nitrate (mg/L as NO3)", "NO3-N", "mg/L as NO3"),
        ("Dissolved iron (ppb)", "Fe-dissolved", "µg/L"),
        ("Total Dissolved Solids", "dissolved-solids", ""),
        ("Total Solids", "total-solids", ""),
        ("Total suspended solids", "SS", ""),
        ("Total coliforms (MPN/100 mL)", "total-coliforms", "/100 mL"),
        ("Total N", "TN", ""),
        ("As (ug/L)", "As", "µg/L"),
        ("EC (mS/cm)", "conductivity", "mS/cm"),
        ("RDO Concentration (mg/L) (612345)", "DO", "mg/L"),
        ("Ammonia, mg/l NH4", "NH3-N", "mg/L as NH4"),
        ("pH mV", "", "mV"),
        ("vitamin C", "", ""),
    ],
)
def test_what_a_name_means(name, indicator, unit):
    assert (interpret(name).indicator, interpret(name).unit) == (indicator, unit)


@pytest.mark.parametrize(
    ("value", "source", "target", "indicator", "expected"),
    [
        (150, "µg/L", "mg/L", "NH3-N", 0.15),
        (1, "mg/L as NH4", "mg/L", "NH3-N", 14.007 / (14.007 + 4 * 1.008)),
        (1, "mg/L", "ug/L as NO3", "NO3-N", 1000 * (14.007 + 3 * 15.999) / 14.007),
        (250, "µmol/L", "mg/L", "DO", 0.25 * 2 * 15.999),
        (212, "°F", None, "temperature", 100),
        (1, "cfs", "L/s", "flow", 3.048**3),
        (0.4, "mS/cm", "umho/cm", None, 400),
    ],
)
def test_conversions(value, source, target, indicator, expected):
    np.testing.assert_allclose(convert([value], source, target, indicator), [expected], rtol=1e-9)


def test_conversion_lands_exactly_on_a_class_limit():
    assert convert(pd.Series([150.0, 25.0]), "µg/L", "mg/L", "TP").tolist() == [0.15, 0.025]


@pytest.mark.parametrize(
    ("source", "target"), [("%", "mg/L"), ("cups", "mg/L"), ("µmol/L", "mg/L"), ("mg/L as N", "mg/L")]
)
def test_impossible_conversions_are_refused(source, target):
    with pytest.raises(InputError, match="Cannot convert SS"):
        convert([1.0], source, target, "SS")


def test_a_non_detect_without_a_limit_takes_no_bound_from_later_rows():
    table = pd.DataFrame({"time": pd.date_range("2024-01-01", periods=4), "TP": ["ND", "0.3", "ND", "0.1"]})
    assert wqjax.read(table)["value"].tolist() == [0, 0.3, 0.3, 0.1]
