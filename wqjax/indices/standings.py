"""What a table of scores says about its stations: where each one stands, and which way it has moved."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data.grid import DAY
from wqjax.errors import InputError
from wqjax.indices import ccme, doe, gb3838
from wqjax.indices.bands import label

YEAR = pd.DateOffset(years=1)
# Visits drift, so monthly samples still suit months when they are a little over a month apart.
SPACING_SLACK = 1.3
# A shorter record cannot reach the normal distribution's two-sided 5% point.
FEWEST_YEARS, CLEAR_TREND = 5, 1.96


class Period(NamedTuple):
    """A span of the calendar. `code` is pandas' name for it."""

    name: str
    code: str
    days: float


PERIODS = {
    period.name: period
    for period in (
        Period("hour", "h", 1 / 24),
        Period("day", "D", 1),
        Period("week", "W", 7),
        Period("month", "M", 30.4),
        Period("quarter", "Q", 91.3),
        Period("year", "Y", 365.25),
    )
}


def class_names(scores: pd.DataFrame) -> tuple[str, ...]:
    """The scheme's classes from best to worst, also for a table that has been through a CSV file."""
    found = set(scores["class"].dropna().unique())
    if "F1" in scores or found & set(ccme.CLASSES):
        return ccme.CLASSES
    return gb3838.GRADES if "deciding" in scores or gb3838.WORSE_THAN_V in found else doe.CLASSES


def ranked(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a class, with its `rank`: 0 for the best."""
    if lacking := [name for name in ("station", "time", "index", "class") if name not in scores]:
        raise InputError(f"The table has no column {', '.join(lacking)}. Give the table that `wqjax.score` returns.")
    ranks = pd.Index(class_names(scores)).get_indexer(pd.Index(scores["class"].astype("str")))
    rows = scores.assign(station=scores["station"].astype("str"), time=pd.to_datetime(scores["time"]), rank=ranks)
    return rows[ranks >= 0].reset_index(drop=True)


def latest(rows: pd.DataFrame) -> pd.DataFrame:
    """Each station's last `ranked` row, or the worst of its replicates then, with the worst station first.

    Stations with no row in the table's last year are `closed`, and come after the others.
    """
    stations = rows.groupby("station")
    last = rows.assign(usual=stations["rank"].transform("mean"))[rows["time"] == stations["time"].transform("max")]
    # A CCME index of a whole record bears the time at which the station opened.
    whole_records = "F1" in rows and len(last) == len(rows)
    last["closed"] = (last["time"] <= last["time"].max() - YEAR) & (not whole_records)
    # Within a class, a lower index is worse; GB 3838's is the same throughout one.
    ascending = {"closed": True, "rank": False, "index": True, "usual": False, "station": True}
    last = last.sort_values(list(ascending), ascending=list(ascending.values()))
    return last.drop_duplicates("station").drop(columns="usual").reset_index(drop=True)


def changes(rows: pd.DataFrame) -> pd.DataFrame:
    """Each station's usual class `before` and `now`, and the `steps` between, which are positive for the worse.

    The spans are its last year of `ranked` rows and the year before, or the halves of a record under two years.
    The usual class is the median of each day's worst, so that a busy day counts once; a tie takes the worse.
    """
    days = rows.groupby(["station", rows["time"].dt.normalize()])["rank"].max().reset_index()
    times = days.groupby("station")["time"]
    first, last = times.transform("min"), times.transform("max")
    short = first > last - 2 * YEAR
    now = days["time"] > (last - YEAR).mask(short, first + (last - first) / 2)
    before = ~now & (days["time"] > last - 2 * YEAR)
    spans = {"before": before, "now": now}
    usual = pd.DataFrame({name: days[span].groupby("station")["rank"].median() for name, span in spans.items()})
    ranks = usual.dropna().apply(np.ceil).astype(int)
    named = {name: label(ranks[name].to_numpy(), class_names(rows)) for name in spans}
    return pd.DataFrame({"station": ranks.index, **named, "steps": (ranks["now"] - ranks["before"]).to_numpy()})


def trends(rows: pd.DataFrame) -> pd.DataFrame:
    """For each station with `FEWEST_YEARS` of `ranked` rows: its `trend`, and its first and last usual class.

    The trend is that of the yearly mean index, after each calendar month's own mean is taken out, so that a year
    that was sampled in part is not mistaken for a change. Stations that got worse come first.
    """
    keys = [rows["station"], rows["time"].dt.year.rename("year"), rows["time"].dt.month.rename("month")]
    monthly = (rows["index"].astype(float) * (1 if "deciding" in rows else -1)).groupby(keys).mean()
    anomalies = monthly - monthly.groupby(["station", "month"]).transform("mean")
    yearly = anomalies.groupby(["station", "year"]).mean().round(6).unstack().dropna(thresh=FEWEST_YEARS)
    rise = pd.Series(mann_kendall(yearly.to_numpy()), yearly.index).sort_values(ascending=False, kind="stable")
    usual = rows["rank"].groupby(keys[:2]).median().apply(np.ceil).astype(int).reset_index("year").groupby("station")
    table = {"trend": np.select([rise > CLEAR_TREND, rise < -CLEAR_TREND], ["worse", "better"], "no clear trend")}
    for end, years in (("first", usual.first().loc[rise.index]), ("last", usual.last().loc[rise.index])):
        table[f"{end}_year"] = years["year"].to_numpy()
        table[f"class_in_{end}_year"] = np.asarray(label(years["rank"].to_numpy(), class_names(rows)))
    return pd.DataFrame(table, rise.index).reset_index()


def mann_kendall(values: Float[np.ndarray, "series time"]) -> Float[np.ndarray, " series"]:
    """The test's normal score, positive for a rise, with the corrections for ties and continuity. NaN is a gap."""
    present = ~np.isnan(values)
    rises, ties = np.zeros(len(values)), present.astype(int)
    for lag in range(1, values.shape[1]):
        steps = values[:, lag:] - values[:, :-lag]
        rises += np.nansum(np.sign(steps), axis=1)
        ties[:, lag:] += steps == 0
        ties[:, :-lag] += steps == 0
    n = present.sum(axis=1)
    variance = (n * (n - 1) * (2 * n + 5) - (present * (ties - 1) * (2 * ties + 5)).sum(axis=1)) / 18
    return np.asarray((rises - np.sign(rises)) / np.sqrt(variance.clip(1)))


def choose_period(rows: pd.DataFrame, most: int) -> Period:
    """The shortest period that usually holds a visit and that cuts the record into at most `most`, or a year."""
    visits = rows[["station", "time"]].drop_duplicates().sort_values("time")
    days = (visits["time"] - visits["time"].min()).dt.total_seconds() / DAY
    spacing = days.groupby(visits["station"]).diff().median()
    shortest = np.nanmax([spacing / SPACING_SLACK, days.max() / most, 0])
    return next((period for period in PERIODS.values() if period.days >= shortest), PERIODS["year"])
