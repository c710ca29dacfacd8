"""A column is judged by its cells as well as its name, and one that matters is used or named."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wqjax import InputError, read, score

DAYS = pd.date_range("2024-01-01", periods=12, freq="7D")


def visits(places, days_apart=0, **columns):
    rows = [
        (place, day + pd.Timedelta(days=days_apart * number)) for day in DAYS for number, place in enumerate(places)
    ]
    return pd.DataFrame(rows, columns=["xqz", "date"]).assign(DO=np.linspace(7, 9, len(rows)).round(2), **columns)


def test_units_and_signs_in_any_language(cells):
    text = "yer,gün,ne,işaret,kaç,birim\n" + "".join(
        f"{place},2024-01-0{day},{name},{sign},{day},{unit}\n"
        for place in ("Köprü", "Baraj")
        for day in (1, 2)
        for name, sign, unit in [("Kurşun", "<", "ug/l"), ("Oksijen", "", "mg/l")]
    )
    assert cells(text, "station variable value unit censored")[:2] == [
        ("Baraj", "Kurşun", 1, "µg/L", "<"),
        ("Baraj", "Oksijen", 1, "mg/L", ""),
    ]


def test_companions_go_by_meaning_or_by_position(cells):
    text = "date,NH4-N,NO3-N,NH4Code,NitrateCode,NO3-N MDL\n2024-01-01,0.2,NA,,BDL,0.05\n"
    assert cells(text, "value censored") == [(0.2, ""), (0.05, "<")]
    text = "date,Pb,x,Zn,x\n2024-01-01,1,ug/L,0.2,mg/L\n"
    assert cells(text, "variable unit") == [("Pb", "µg/L"), ("Zn", "mg/L")]
    assert cells("date,x,TN,note,x,TP\n2024-01-01,<,1,ok,>,2\n", "censored") == ["<", ">"]


@pytest.mark.parametrize("name", ["lakeid", "Sample_ID", "Sampling position"])
def test_stations_visited_on_different_days_are_found_by_a_hint(name):
    assert set(read(visits(["Alder", "Birch"], 1).rename(columns={"xqz": name}))["station"]) == {"Alder", "Birch"}


@pytest.mark.parametrize(("places", "days_apart"), [(["Alder", "Birch"], 1), ([101, 102], 1), ([101, 102], 0)])
def test_a_column_that_may_be_the_station_is_named(places, days_apart):
    with pytest.raises(InputError, match='--role "xqz=station"'):
        read(visits(places, days_apart))
    assert set(read(visits(places, days_apart), columns={"xqz": "station"})["station"]) == set(map(str, places))


def test_a_column_that_tells_colliding_rows_apart_is_used_or_named():
    rows = visits(["left", "right"], station="Weir")
    with pytest.raises(InputError, match=r"'xqz' tells apart 24 rows.*left, right"):
        read(rows)
    assert set(read(rows, columns={"xqz": "position"})["station"]) == {
        "Weir / left",
        "Weir / right",
    }
    assert set(read(rows, columns={"xqz": "detail"})["variable"]) == {"DO, left", "DO, right"}
    assert set(read(rows.rename(columns={"xqz": "sensor"}))["station"]) == {"Weir / left", "Weir / right"}
    assert len(read(rows.rename(columns={"xqz": "method"}).assign(DO=8))) == 24


def test_ordinary_extra_columns_stop_nothing():
    random = np.random.default_rng(0)
    rows = visits(["Weir", "Weir"]).rename(columns={"xqz": "Wetter"})
    rows["Wetter"] = np.repeat(random.choice(["sonnig", "Regen"], 12), 2)
    rows = rows.assign(State="ND", Schaum=np.repeat(random.random(12), 2) + 0.01 * rows["DO"])
    table = read(
        rows.assign(Klasse=np.repeat(random.choice(["Good", "Bad"], 12), 2), daynum=rows["date"].dt.day_of_year)
    )
    assert table["variable"].value_counts().to_dict() == {"DO": 24, "Schaum": 24}
    assert (set(table["station"]), set(table["censored"])) == ({"station"}, {""})


def test_places_without_a_code_stay_apart(cells):
    text = "STATION CODE,LOCATIONS,year,DO\n101,Alder,2012,7\nNAN,Birch,2012,2\nNAN,Cedar,2012,9\n"
    assert cells(text, "station") == ["101", "Birch", "Cedar"]


def test_each_lake_has_its_own_site_1():
    rows = visits(["Alder", "Birch", "Birch", "Alder"], 1, site=[1, 1, 2, 2] * 12).rename(columns={"xqz": "lake"})
    assert read(rows)["station"].nunique() == 4


@pytest.mark.parametrize("seed", range(3))
def test_values_pair_by_their_sample_and_not_by_their_order(seed):
    rows = [("a", "DO", 9), ("a", "NH3-N", 3), ("b", "DO", 1), ("b", "NH3-N", 0.1), ("field", "pH", 7)]
    table = pd.DataFrame(rows, columns=["sample id", "parameter", "value"]).assign(date="2024-01-01")
    table = table.sample(frac=1, random_state=seed)
    assert sorted(score(table, "gb3838")["deciding"]) == ["DO", "NH3-N"]
    unpaired = score(table.drop(columns="sample id"), "gb3838")
    assert unpaired[["class_DO", "class_NH3-N"]].values.tolist() == [["III", "V"]]  # the means, 5 and 1.55


def test_one_result_in_two_forms_counts_once(cells):
    rows = ["Ammonia,0.02,mg/L,as N", "Ammonia,0.026,mg/L,as NH4", "Flow,42,ft3/sec,", "Flow,1.2,m3/sec,"]
    text = "date,parameter,value,unit,speciation\n" + "".join(f"2024-01-01,{row}\n" for row in rows)
    assert cells(text, "value unit") == [(0.02, "mg/L"), (1.2, "m³/s")]


def test_dates_across_and_columns_lined_up_with_spaces(cells):
    text = "site,2023.01,,2023.02,\nsite,DO,pH,DO,pH\nA,11,7.4,10,7.5\n"
    assert cells(text, "time value")[1:3] == [("2023-01-01 00:00", 7.4), ("2023-02-01 00:00", 10)]
    assert cells("site,parameter,2019,2020\nA,DO,8,9\n", "variable value") == [("DO", 8), ("DO", 9)]
    text = "date         DO    pH\n2024-01-01   8.1   7.0\n2024-01-02   8.2   7.1\n"
    assert cells(text, "value") == [8.1, 7, 8.2, 7.1]
    with pytest.raises(InputError, match="lined up with spaces"):
        cells(text + "2024-01-03         7.1\n", "value")


@st.composite
def disguised(draw):
    """A table with usual names, and the same with some of them as nonsense and its rows in another order."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    places, days_apart = draw(st.sampled_from([["Alder", "Birch"], ["101", "102"]])), draw(st.sampled_from([0, 1]))
    rows = visits(places, days_apart).rename(columns={"xqz": "station"}).drop(columns="DO")
    depths = draw(st.sampled_from([[0.5], [0.5, 12]]))
    rows = pd.concat(rows.assign(depth=depth) for depth in depths).drop(columns=["depth"] * (len(depths) == 1))
    measured = {"DO": "mg/L", "Lead": "ug/L"}
    if draw(st.booleans()):
        rows = pd.concat(rows.assign(parameter=name, unit=unit) for name, unit in measured.items())
        rows = rows.assign(
            value=random.uniform(1, 9, len(rows)).round(2), qualifier=random.choice(["", "<"], len(rows))
        )
    else:
        rows = rows.assign(
            **{f"{name} ({unit})": random.uniform(1, 9, len(rows)).round(2) for name, unit in measured.items()}
        )
    renamed = draw(st.sets(st.sampled_from([name for name in rows if "(" not in name])))
    nonsense = dict(zip(sorted(renamed), ["zork", "blip", "quux", "frob", "wug", "plugh", "xyzzy"], strict=False))
    return rows, rows.sample(frac=1, random_state=random).rename(columns=nonsense)[
        [nonsense.get(name, name) for name in draw(st.permutations(list(rows)))]
    ]


@settings(max_examples=80)
@given(disguised())
def test_nonsense_names_give_the_same_table_or_a_stop(tables):
    expected = read(tables[0])
    assert expected["station"].nunique() == (4 if "depth" in tables[0] else 2)
    try:
        found = read(tables[1])
    except InputError as stop:
        assert "--" in str(stop)
    else:
        pd.testing.assert_frame_equal(found, expected)
