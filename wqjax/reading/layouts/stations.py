"""The stations' names: where a sheet gives them, and which spellings mean one station."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from wqjax.data.reading_log import ReadingLog
from wqjax.data.vocabulary import folded
from wqjax.reading.containers.sheets import cells_where, either, from_preamble, spread
from wqjax.reading.formats import CELLS, ROLES
from wqjax.reading.layouts.columns import Column, Layout

_DATE_IN_TITLE = re.compile(r"[\s_.-]*(?<!\d)((?:19|20)\d\d)(?:[_.-]?\d\d){0,2}(?!\d)")
_MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sept?(ember)?|oct(ober)?|(nov|dec)(ember)?"
_YEAR, _GAP = r"(19|20)\d\d", r"[\s_.-]*"
_PERIOD_IN_TITLE = re.compile(
    rf"""(?ix) {_GAP} (?<![^\W_]) (
        ({_YEAR} ([_.-]?\d\d){{2}} | (\d\d[_.-]){{2}} {_YEAR}) ([\sT_-]? \d\d ([_.:h-]?\d\d){{1,2}} Z?)?
        | ({_YEAR} {_GAP})? ((week|wk) {_GAP} \d\d? | {_MONTH}) ({_GAP} {_YEAR})?
        | {_YEAR} {_GAP} (w\d\d | q[1-4]) | q[1-4] {_GAP} {_YEAR}
    ) (?![^\W_])"""
)


def read_stations(layout: Layout, time: np.ndarray) -> pd.Categorical:
    """Each row's station. Several columns, or a position within it, make a name such as `Alder / inlet`."""
    sheet, columns = layout.sheet, layout.having("station")
    if not columns:
        name = from_preamble(sheet.preamble, "station") or _without_dates(sheet.title, time) or "station"
        layout.reading_log.note(
            "A table without a station column is one station, named by its preamble, sheet or file."
        )
        station = spread([name], np.zeros(len(time), np.int8))
    else:
        station = _without_gaps(layout, columns[0])
    for texts in (column.texts for column in columns[1:] + layout.having("position")):
        which, pairs = pd.factorize(station.codes.astype(np.int64) * len(texts.categories) + texts.codes)
        first, second = np.divmod(pairs, len(texts.categories))
        names = zip(station.categories[first], texts.categories[second], strict=True)
        station = spread([" / ".join(filter(None, name)) for name in names], which)
    return station


def _without_gaps(layout: Layout, column: Column) -> pd.Categorical:
    station = column.texts
    blank = station == ""
    # Merged cells: each station is named once, on the first row of its block.
    if blank.sum() >= len(blank) / 2 and not blank[0] and len(station.categories) - 1 == (~blank).sum():
        layout.reading_log.note("A blank station repeats the one above it.")
        return station[np.maximum.accumulate(np.where(blank, 0, np.arange(len(blank))))]
    spares = [
        each for each in layout.having("ignored", "sample") if each.key in ROLES["station"] or each.is_named("place")
    ]
    spares = [each for each in spares if not each.is_empty]
    if spares and (gaps := cells_where(station, lambda text: CELLS["missing"].fullmatch(folded(text)))).any():
        gaps &= spares[0].texts != ""
        if gaps.any():
            layout.reading_log.note(f"Rows without a {column.name!r} are named by their {spares[0].name!r}.")
            return either(gaps, spares[0].texts, station)
    return station


def join_periods(
    stations: list[pd.Categorical], titles: list[str | None], reading_log: ReadingLog
) -> list[pd.Categorical]:
    """Each sheet's stations, with one name for titles that differ only in a period, as `creek_week01` does."""
    sheets_by_stem: dict[str, list[int]] = defaultdict(list)
    for sheet, title in enumerate(titles):
        if title:
            stem, periods = _PERIOD_IN_TITLE.subn("", title)
            sheets_by_stem[(stem.strip(" _-.") or "station") if periods else stations[sheet].categories[0]].append(
                sheet
            )
    joined = list(stations)
    for stem, sheets in sheets_by_stem.items():
        if len({stations[sheet].categories[0] for sheet in sheets}) > 1:
            reading_log.note(f"Tables named {stem!r} and a date, week or month are one station.")
            for sheet in sheets:
                joined[sheet] = spread([stem], stations[sheet].codes)
    return joined


def one_spelling(station: pd.Categorical, time: np.ndarray, reading_log: ReadingLog) -> pd.Categorical:
    """Names that differ only in case, width, a closing full stop or leading zeros are one station.

    Those that report at the same times are not.
    """
    counts = np.bincount(station.codes, minlength=len(station.categories))
    names = station.categories.tolist()
    preferred: dict[str, int] = {}
    for code in sorted(np.flatnonzero(counts).tolist(), key=lambda code: (-len(names[code]), -counts[code])):
        name = names[code]
        first = preferred.setdefault(name.lstrip("0") if name.isdigit() else folded(name).rstrip(" .,;。"), code)
        if first == code:
            continue
        if np.isin(time[station.codes == code], time[station.codes == first]).any():
            reading_log.note(
                f"Stations {name!r} and {names[first]!r} are kept apart, as they report at the same times."
            )
        else:
            reading_log.note(f"Station {name!r} is taken to be {names[first]!r}.")
            names[code] = names[first]
    used = names[int(counts.argmax())]
    return spread([name if count else used for name, count in zip(names, counts, strict=True)], station.codes)


def _without_dates(title: str, time: np.ndarray) -> str:
    """`creek-2019` as `creek` if it holds that year, so that a station's yearly files make one series."""
    years = set(pd.DatetimeIndex(time).year.unique())
    return _DATE_IN_TITLE.sub(lambda found: "" if int(found[1]) in years else found[0], title).strip(" _-.")
