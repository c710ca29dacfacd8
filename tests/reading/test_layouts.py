"""Layouts that laboratories, loggers and field sheets use, with invented values."""

import pytest

from wqjax.errors import InputError


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("Year,DayofYear,DO\n2020,60,8\n2021,60.5,7", ["2020-02-29 00:00", "2021-03-01 12:00"]),
        ("Year,Day,Hour,DO\n2021,32,0,8\n2021,32,1230,7", ["2021-02-01 00:00", "2021-02-01 12:30"]),
        ("Year,Quarter,DO\n2021,Q1,8\n2021,Q3,7", ["2021-01-01 00:00", "2021-07-01 00:00"]),
        ("Years,When,DO\n2021,Feb,8\n2021,September,7", ["2021-02-01 00:00", "2021-09-01 00:00"]),
        ("Año,Mes,Día,DO\n2021,2,3,8\n2021,4,5,7", ["2021-02-03 00:00", "2021-04-05 00:00"]),
        ("Data,DO\n3/fev/2021,8\n5 de outubro de 2021,7", ["2021-02-03 00:00", "2021-10-05 00:00"]),
        ("Date,DO\n3 juin 2021,8\n5 juil. 2021,7", ["2021-06-03 00:00", "2021-07-05 00:00"]),
        ("Stamp,DO\n20210203 0000,8\n20210203 0130,7", ["2021-02-03 00:00", "2021-02-03 01:30"]),
        ("Date,Start Time,DO\n2021-02-03,930,8\n2021-02-03,1430,7", ["2021-02-03 09:30", "2021-02-03 14:30"]),
        ("Date,Tijd (MET/CET),DO\n2021-02-03,09:30,8", ["2021-02-03 09:30"]),
    ],
)
def test_times_in_parts_and_in_other_languages(cells, text, times):
    assert cells(text, "time") == times


def test_many_rows_in_a_year_are_not_taken_for_replicates(observe):
    text = "Site,Year,Kk,DO\n" + "".join(f"A,2021,{month},{month + 4}\n" for month in range(1, 5))
    with pytest.raises(InputError, match="several rows to a station and year"):
        observe(text)
    assert observe(text, columns={"Kk": "month"}).table["time"].dt.month.tolist() == [1, 2, 3, 4]
    assert observe(text, columns={"Year": "year"}).table["time"].nunique() == 1


@pytest.mark.parametrize("header", ["Date,Up,Up,Down,Down\n,DO,pH,DO,pH", ",Up,,Down,\nDate,DO,pH,DO,pH"])
def test_stations_side_by_side(cells, header):
    found = cells(f"{header}\n2021-02-03,8,7.1,6,7.2", "station variable value")
    assert found == [("Down", "DO", 6), ("Down", "pH", 7.2), ("Up", "DO", 8), ("Up", "pH", 7.1)]


def test_coordinates_alone_tell_places_apart_but_not_a_swinging_buoy(cells):
    def text(other):
        return "date,lat,lon,DO\n" + "".join(f"2021-02-0{n},40.1,{other if n > 3 else 7},{n}\n" for n in range(1, 7))

    assert set(cells(text(7.5), "station")) == {"40.1 / 7", "40.1 / 7.5"}
    assert set(cells(text(7.0001), "station")) == {"readings"}


def test_words_before_the_time_that_come_back_may_be_stations(cells):
    days = (1, 2, 4, 7, 8, 13, 20, 21)
    text = "Zq,date,DO\n" + "".join(f"{'Up' if n % 3 else 'Down'},2021-02-{day:02},8\n" for n, day in enumerate(days))
    with pytest.raises(InputError, match="Zq=station"):
        cells(text, "station")
    assert set(cells(text.replace("Zq", "Waterbody Name"), "station")) == {"Up", "Down"}


def test_one_site_number_in_two_reservoirs_is_two_stations(cells):
    rows = ["North,50,2021-02-01,8", "North,20,2021-02-02,8", "North,30,2021-02-03,8", "South,50,2021-02-04,8"]
    assert len(set(cells("\n".join(["Reservoir,Site,Date,DO", *rows]), "station"))) == 4


def test_flags_and_replicates_name_no_station(cells):
    rows = ["M,2021-02-01,1,7.1,,", "M,2021-02-01,2,7.2,K,", "T,2021-02-02,1,7.3,,x"]
    assert cells("\n".join(["lakeid,date,rep,ph,flagph,zq", *rows]), "station") == ["M", "M", "T"]


def test_ranges_of_depth_are_depths(cells):
    rows = ["M,2021-02-01,0-2,5", "M,2021-02-01,0-8,7"]
    assert cells("\n".join(["lake,date,depth_range_m,chl", *rows]), "station")[1].endswith("(0-8)")


def test_spellings_of_one_station(cells):
    text = "station,time,DO\nAlder,2021-02-01,8\nAlder.,2021-02-02,8\nＡｌｄｅｒ,2021-02-03,8"
    assert len(set(cells(text, "station"))) == 1


@pytest.mark.parametrize(
    "text",
    [
        "site,date,analyte,analyteConcentration,analyteUnits,coolerTemp\nA,2021-02-01,TP,12,MICROGRAM PER LITER,2",
        "site,date,Description,Data,Units\nA,2021-02-01,TP,12,ug L-1",
        "#Parameter,TP\n#Unit,ug/L\nTimestamp,Value,Interpolation Type\n2021-02-01,12,102",
        "#,Date,TP (in µg P L⁻¹)\n1,2021-02-01,12",
    ],
)
def test_the_result_is_told_from_the_numbers_beside_it(cells, text):
    assert cells(text, "indicator value unit") == [("TP", 12, "µg/L")]


def test_a_column_of_chemical_forms_is_known_by_its_cells(cells):
    text = "site,date,parameter,value,unit,zq\nA,2021-02-01,Nitrate,12,mg/L,as NO3"
    assert cells(text, "unit") == ["mg/L as NO3"]


def test_a_plain_table_keeps_a_supersaturated_pond_and_its_changing_depth(cells):
    rows = "".join(f"A,2021-02-0{day},{25 + day},1.{day},3.{day},40\n" for day in range(1, 5))
    found = cells("station,time,DO,water_depth,depth-to-water,elevation\n" + rows, "variable")
    assert set(found) == {"DO", "water_depth", "depth-to-water"}


@pytest.mark.parametrize(("conductivity", "unit"), [(45, "unknown"), (45_000, "")])
def test_conductivity_without_a_unit_must_fit_the_salinity(cells, conductivity, unit):
    assert ("SpCond", unit) in cells(f"time,SpCond,Sal\n2021-02-01,{conductivity},29", "variable unit")


def test_rows_that_always_differ_manyfold_are_no_replicates(observe):
    def text(second):
        visits = (f"A,2021-02-0{day},Raw,20{day}\nA,2021-02-0{day},Treated,{second}{day}\n" for day in range(1, 5))
        return "site,date,Category,BOD\n" + "".join(visits)

    with pytest.raises(InputError, match="Category=position"):
        observe(text(1))
    assert observe(text(19)).replicate.max() == 1


def test_marks_beside_a_number(cells):
    text = "date,TP,Pb,Pb_ND\n2021-02-01,L0.02,0.01,TRUE\n2021-02-02,0.03*,0.02,FALSE\n2021-02-03,0.04 (J),,"
    assert cells(text, "value censored") == [(0.01, "<"), (0.02, "<"), (0.02, ""), (0.03, ""), (0.04, "")]
