"""Each format's codes mean what its publisher says."""

import zipfile

import pytest

from wqjax import read
from wqjax.data.vocabulary import interpret

WQX = (
    "ActivityStartDate,ActivityMediaName,CharacteristicName,ResultSampleFractionText,MethodSpeciationName,"
    "ResultMeasureValue,ResultMeasure/MeasureUnitCode,ResultDetectionConditionText,MeasureQualifierCode,"
    "DetectionQuantitationLimitMeasure/MeasureValue\n2024-01-01,Water,pH,,,7,None,,,\n2024-01-02,"
)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("Water,Phosphorus,,,,mg/L,*Non-detect,,0.01", [("TP", 0.01, "mg/L", "<")]),
        ("Water,Phosphorus,,,,mg/L,Trace,,0.01", [("TP", 0.01, "mg/L", "<")]),
        (
            "Water,Escherichia coli,,,,MPN/100mL,Present Above Quantification Limit,,2419.6",
            [("E.coli", 2419.6, "/100 mL", ">")],
        ),
        ("Water,Phosphorus,,,,mg/L,Not Reported,,0.01", []),
        ("Water,Phosphorus,,,0.5,mg/L,,K,", [("TP", 0.5, "mg/L", "<")]),
        ("Water,Phosphorus,,,0.5,mg/L,,J;R,", []),
        ("Surface Water Sediment,Phosphorus,,,0.5,mg/L,,,", []),
        ("Water,Total suspended solids,Volatile,,5,mg/L,,,", [("", 5, "mg/L", "")]),
        ("Water,Phosphorus,Filtered field and/or lab,as P,1,mg/L,,,", [("TP-dissolved", 1, "mg/L", "")]),
        ("Water,Magnesium,,as CaCO3,41,mg/L,,,", [("Mg", 41, "mg/L as CaCO3", "")]),
        ("Water,Lead,,as Pb,1,ug/L,,,", [("Pb", 1, "µg/L", "")]),
        ("Water,Salinity,,,1,ppth,,,", [("salinity", 1, "ppt", "")]),
        ("Water,Depth,,,1,m,,,", []),
    ],
)
def test_wqx(cells, row, expected):
    assert cells(WQX + row, "indicator value unit censored")[1:] == expected


@pytest.mark.parametrize(
    ("header", "rows", "expected"),
    [
        ("PO4F,F_PO4F", ["0.02,<0>", "0.004,<-4> [SBL]", "0.9,<-3> [GQD]", "0,<-4>"], [(0.02, ""), (0.004, "<")]),
        ("specificConductance,specificCondFinalQF", ["100,0", "5,1"], [(100, "")]),
        ("Parameter.Code,Value.Flags,Value,Data.Quality", ["TP,<,0.1,Fair", "TP,,9,Suspect"], [(0.1, "<")]),
        (
            "observedPropertyDeterminandLabel,resultObservedValue,resultQualityObservedValueBelowLOQ",
            ["Nitrate,0.5,1", "Nitrate,2,0"],
            [(0.5, "<"), (2, "")],
        ),
        ("parameter,Result,TextResult", ["TP,,<0.02", "TP,0.3,"], [(0.02, "<"), (0.3, "")]),
        ("parameter,result,mnemo", ["TP,1,Résultat < au seuil de détection", "TP,2,Valide"], [(1, "<"), (2, "")]),
        ("00300,00300_cd", ["8,A:R"], [(8, "")]),
    ],
)
def test_flags(cells, header, rows, expected):
    text = f"time,{header}\n" + "".join(f"2024-01-0{day},{row}\n" for day, row in enumerate(rows, 1))
    assert cells(text, "value censored") == expected


def test_usgs_codes_fix_their_units_and_sensors_keep_their_legends(observe, cells):
    assert cells("datetime,00060_Mean,00065,00011\n2021-05-01,3531,6.2,59\n", "unit") == ["°F", "ft³/s", "ft"]
    legend = "".join(
        f"#  {sensor}  00300  Oxygen, milligrams per liter, {where}\n"
        for sensor, where in [(11111, "TOP"), (22222, "BOTTOM")]
    )
    observations = observe(legend + "datetime\t11111_00300\t22222_00300\n2024-01-01\t8\t2\n")
    assert [text.split()[-1] for text in observations.reading_log.descriptions.values()] == ["TOP", "BOTTOM"]


def test_a_sondes_nh3_beside_ammonium_is_only_a_part_of_it(cells):
    assert cells("time,NH4+ -N mg/L,NH3 mg/L\n2024-01-01,1.8,0.02\n", "indicator value") == [("", 0.02), ("NH3-N", 1.8)]


def test_a_list_of_stations_beside_the_readings(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("wq.csv", "StationCode,DateTimeStamp,DO_mgl\nA,2024-01-01,8\n")
        archive.writestr("list.csv", "Station Code,Latitude,Active Dates,Region\nA,30,Mar 2001-,2\nB,31,Jan 1996-,2\n")
    assert read(tmp_path / "a.zip")["value"].tolist() == [8]


@pytest.mark.parametrize(
    ("name", "indicator", "unit"),
    [
        ("dissolvedOxygen", "DO", ""),
        ("% Saturation O₂ (% sat)", "DO-sat", "%"),
        ("Air Temp (?F)", "air-temperature", "°F"),
        ("Nitrogen as Nitrate (NO3)", "NO3-N", ""),
        ("Nitrate (mg{NO3}/L)", "NO3-N", "mg/L as NO3"),
        ("Nitrate (uM)", "NO3-N", "µmol/L"),
        ("Mg mg/L", "Mg", "mg/L"),
        ("TDS_g_L", "dissolved-solids", "g/L"),
        ("Flow (cm/s)", "", "cm/s"),
        ("Flow (ML/d)", "flow", "ML/d"),
        ("Storage (GL)", "", "GL"),
        ("Volume (mL)", "", "mL"),
        ("Q ()", "", ""),
    ],
)
def test_names(name, indicator, unit):
    assert (interpret(name).indicator, interpret(name).unit) == (indicator, unit)
