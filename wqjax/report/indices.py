"""The report of `wqjax index`."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from wqjax.indices.scoring import NOT_MEASURED, IndexSettings
from wqjax.indices.standings import changes, class_names, latest, ranked
from wqjax.plots.indices import class_map, class_shares, map_times
from wqjax.report.page import Block, Section, bullets, folded, write_page
from wqjax.text import counted, some_of

TITLES = {
    "doe": "Malaysia's DOE water quality index",
    "gb3838": "China's GB 3838 surface water classes",
    "ccme": "Canada's CCME water quality index",
}
NAMED_STATIONS, STATIONS_PER_MAP, MAX_MAPS = 5, 100, 20
LATEST_COLUMNS = ["station", "time", "class", "index", "status", "deciding", "failed", "reason", "note"]


def write_index_report(scores: pd.DataFrame, settings: IndexSettings, path: Path) -> None:
    absent = ""
    if settings.scheme == "gb3838":  # every row ends with what the data lacks altogether, which is said once
        absent = scores["reason"].iloc[0].partition(NOT_MEASURED)[2]
        scores = scores.assign(reason=scores["reason"].str.removesuffix(NOT_MEASURED + absent).str.removesuffix("; "))
    rows = ranked(scores)
    brief, sections = list(_counts(scores, rows, settings)), []
    brief += [f"Not in the data, so any class may be worse: {absent}."] * bool(absent)
    if not rows.empty:
        last, moves = latest(rows), changes(rows)
        moves = moves[moves["station"].isin(last["station"][~last["closed"]])]
        brief += [*_worst(last, settings), *_moves(moves, settings)]
        sections = [
            Section("Classes by station", list(_maps(rows, last["station"].tolist()))),
            Section("Where each station stands, worst first", list(_standings(last, moves))),
        ]
    sections.insert(0, Section("In brief", [bullets(brief)]))
    write_page(TITLES[settings.scheme], sections, path)


def _noun(settings: IndexSettings) -> str:
    """What a row of the scores stands for."""
    if settings.scheme != "ccme":
        return "sample"
    return "station" if settings.period == "all" else f"station-{settings.period}"


def _counts(scores: pd.DataFrame, rows: pd.DataFrame, settings: IndexSettings) -> Iterator[str]:
    noun = _noun(settings)
    if not rows.empty:
        counts = rows["class"].value_counts()
        shares = [f"{name}: {counts[name]:,} ({counts[name] / len(rows):.1%})" for name in class_names(rows)]
        first, last = rows["time"].min(), rows["time"].max()
        when = f" from {first:%Y-%m-%d} to {last:%Y-%m-%d}" * (settings.scheme != "ccme")
        where = f" at {counted(rows['station'].nunique(), 'station')}" * (noun != "station")
        yield f"Classes of {counted(len(rows), noun)}{where}{when}, from best to worst. {'; '.join(shares)}."
    if unscored := len(scores) - len(rows):
        why = f", most often for: {scores['reason'][scores['class'].isna()].mode()[0]}" if "reason" in scores else ""
        yield f"No class could be given to {counted(unscored, noun)}{why}."
    if settings.scheme == "gb3838" and (partial := rows["reason"].ne("").sum()):
        yield f"Variables were missing from {counted(partial, noun)}, whose true class may be worse."


def _worst(last: pd.DataFrame, settings: IndexSettings) -> Iterator[str]:
    when = "over the whole record" if settings.period == "all" else f"in the latest {settings.period}"
    when = when if settings.scheme == "ccme" else "at the latest sample"
    current = last[~last["closed"]]
    named = ", ".join(_described(row) for _, row in current.head(NAMED_STATIONS).iterrows())
    if len(current) == 1:
        yield f"The class {when}: {named}."
    else:
        worst = current[current["rank"] == current["rank"].max()]
        yield f"Worst {when}: {named}. Stations in class {worst['class'].iloc[0]}: {len(worst):,} of {len(current):,}."
    if closed := last["closed"].sum():
        yield f"That leaves out {counted(closed, 'station')} with no class in the last year of the data."


def _described(row: pd.Series) -> str:
    """A station with its class, and its index or, for GB 3838, what set the class and what was lacking."""
    facts = (
        [row["deciding"] and f"for {row['deciding']}", row["reason"]] if "deciding" in row else [f"{row['index']:.1f}"]
    )
    return f"{row['station']} ({', '.join(filter(None, [row['class'], *facts])).replace(';', ',')})"


def _moves(moves: pd.DataFrame, settings: IndexSettings) -> Iterator[str]:
    if moves.empty:
        yield "Whether stations got better or worse cannot be said without classes at two times."
        return
    for word, moved in _moved(moves).items():
        named = some_of([f"{row.station} ({row.before} to {row.now})" for row in moved.itertuples()], NAMED_STATIONS)
        yield f"{counted(len(moved), 'station')} got {word}: {named}." if len(moved) else f"No station got {word}."
    if settings.scheme == "ccme" and settings.period == "year":
        yield "Better and worse compare a station's last year with the year before."
    else:
        unit = f"its {settings.period}s" if settings.scheme == "ccme" else "each day's worst"
        yield (
            f"Better and worse compare a station's usual class (the median of {unit}) in its last year with the year "
            "before. A record under two years is cut in halves instead, so there a change may be the season's."
        )


def _moved(moves: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The furthest moves first, and among equal ones those in the worst water."""
    ordered = moves.assign(size=moves["steps"].abs()).sort_values(["size", "now"], ascending=False, kind="stable")
    return {"worse": ordered[ordered["steps"] > 0], "better": ordered[ordered["steps"] < 0]}


def _maps(rows: pd.DataFrame, stations: list[str]) -> Iterator[Block]:
    drawn, notes = stations[: STATIONS_PER_MAP * MAX_MAPS], []
    shown = rows[rows["station"].isin(drawn)]
    if times := map_times(shown):
        yield class_shares(rows)
        notes.append(f"Each cell below is a station's worst class in one {times[0].name}; white is no class.")
    if len(stations) > 1:
        notes.append("The stations that are worst now come first, and any that have closed come last.")
    if len(drawn) < len(stations):
        notes.append(f"Only the first {len(drawn):,} of {len(stations):,} are drawn.")
    yield " ".join(notes)
    for start in range(0, len(drawn), STATIONS_PER_MAP):
        some = drawn[start : start + STATIONS_PER_MAP]
        drawing = class_map(shown, some, times)
        part = f": stations {start + 1:,} to {start + len(some):,}" * (len(some) < len(drawn))
        yield drawing.update_layout(title_text=drawing.layout.title.text + part)


def _standings(last: pd.DataFrame, moves: pd.DataFrame) -> Iterator[Block]:
    table = last.filter(LATEST_COLUMNS)
    yield table.loc[:, table.astype("str").ne("").any()]
    for word, moved in _moved(moves).items():
        yield from folded(f"Stations that got {word}", moved[["station", "before", "now"]])
