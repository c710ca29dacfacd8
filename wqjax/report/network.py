"""A network's stations: all of them at a glance, and the search that shows one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from wqjax.data.observations import Observations
from wqjax.forecasting.static import facts_of
from wqjax.plots.places import Kind, station_map
from wqjax.reading.layouts.places import place_fact
from wqjax.report.page import Block, render
from wqjax.text import counted

# What keeps a page small and quick: the stations that are named in each group, and those that have notes and plots.
MOST_NAMED, MOST_DETAILED = 40, 2_000
MOST_BYTES = 2_600_000  # of the numbers in all those plots
COORDINATES = {"latitude": 90, "longitude": 360}


@dataclass(frozen=True, eq=False)
class Network:
    """`stations` is indexed by name, gravest first, with `kind`, a position in `kinds`, and the columns of `places`."""

    stations: pd.DataFrame
    kinds: Sequence[Kind]
    notes: Mapping[str, list[str]] = field(default_factory=dict)

    @property
    def detailed(self) -> list[str]:
        return list(self.stations.index[:MOST_DETAILED])

    def overview(self, summary: str = "") -> list[Block]:
        """The stations by kind over a `summary`, beside a map of those whose place is known."""
        groups = [(self.kinds[kind], list(rows.index)) for kind, rows in self.stations.groupby("kind")]  # type: ignore[index]
        board = render("board.html", groups=groups, most=MOST_NAMED, summary=summary)
        placed = self.stations.dropna(subset=list(COORDINATES)).reset_index()
        if len(placed) < 2:
            return [board]
        lacking = len(self.stations) - len(placed)
        title = "Map" + f", without {counted(lacking, 'station')} whose place is not known" * bool(lacking)
        return [[board, station_map(placed, self.kinds, title) | {"links": True}]]

    def browser(self, charts: Sequence[dict[str, Any]], whole: str, leads: Sequence[int] = ()) -> Block:
        """`charts` are described in stations.js. `whole` is the file to turn to for a station that is not drawn."""
        content = {
            "names": list(self.stations.index),
            "about": list(self.stations["about"]),
            "kind": self.stations["kind"],
            "kinds": [each._asdict() for each in self.kinds],
            "notes": [self.notes.get(name, []) for name in self.detailed],
            "charts": charts,
            "whole": whole,
        }
        return render("stations.html", content=content, leads=leads)


def places(stations: Sequence[str], observations: Observations, static: pd.DataFrame) -> pd.DataFrame:
    """Each station's `latitude`, `longitude`, and `about`: its river and other words. `static` goes over the data."""
    index = pd.Index(stations, name="station")
    own, given = (
        facts_of(table, stations).reindex(index) for table in (pd.DataFrame(observations.reading_log.places), static)
    )
    table = pd.DataFrame(index=index, columns=list(COORDINATES), dtype=float)
    words = []
    for name, column in (*given.items(), *own.items()):
        if (fact := place_fact(name)) in COORDINATES:
            degrees = pd.to_numeric(column.astype("str").str.replace(",", "."), errors="coerce")
            table[fact] = table[fact].fillna(degrees.where(degrees.abs() <= COORDINATES[fact]))
        elif column.dtype.kind not in "iuf":
            words.append(column.fillna(""))
    table = table.mask((table == 0).all(axis="columns"), axis="index")  # 0, 0 stands for "not known"
    texts = zip(index, *words, strict=True)
    return table.assign(about=[", ".join(dict.fromkeys(w for w in row if w and w != name)) for name, *row in texts])
