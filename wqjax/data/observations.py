"""The tidy table that every command starts from, and the account of how it was read."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.data.reading_log import ReadingLog
from wqjax.text import counted, some_of, time_text

COLUMNS = ["station", "time", "variable", "indicator", "value", "unit", "censored"]
_MOST_NAMES, _MOST_NOTES = 8, 12
_DEPTH_LABEL = re.compile(r" \([^()]+\)$")


def at_depth(station: str, depth: str) -> str:
    """The label of one depth's series, such as `Lake (12 m)` or `Lake (bottom)`."""
    return f"{station} ({depth})" if depth else station


def without_depth(label: str) -> str:
    return _DEPTH_LABEL.sub("", label)


@dataclass(frozen=True, eq=False)
class Observations:
    """`table` has `COLUMNS`, sorted by station, time and variable.

    Its text is categorical, and "" where unknown.
    `replicate` says which sample of its station and time each row belongs to, counted from 0.
    """

    table: pd.DataFrame
    replicate: Int[np.ndarray, " row"]
    reading_log: ReadingLog

    def summary(self, complete: bool = False) -> str:
        """What was read, inferred and left out. Long lists are cut short unless `complete`."""
        table, files = self.table, self.reading_log.files
        most = None if complete else _MOST_NAMES
        stations = table["station"].cat.categories.tolist()
        variables = [
            name if indicator in ("", name) else f"{name} [{indicator}]"
            for name, indicator in self.reading_log.indicators.items()
        ]
        source = files[0] if len(files) == 1 else counted(len(files), "file")
        notes = self.reading_log.notes if complete else self.reading_log.notes[:_MOST_NOTES]
        first, last = time_text(table["time"].min()), time_text(table["time"].max())
        lines = [
            f"Read {counted(len(table), 'value')} from {source}, {first} to {last}.",
            f"{counted(len(stations), 'station')}: {some_of(stations, _MOST_NAMES)}",
            f"{counted(len(variables), 'variable')}: {some_of(variables, 2 * _MOST_NAMES)}",
            *notes,
            *["wqjax inspect lists the other notes."] * (len(notes) < len(self.reading_log.notes)),
            *(f"Left out {line}" for line in self.reading_log.left_out(most)),
        ]
        return "\n  ".join(lines)
