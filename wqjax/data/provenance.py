"""Which data a result came from, and when it was made."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import pandas as pd

from wqjax.data.observations import Observations

_TIMES = ("first", "last", "made")


@dataclass(frozen=True)
class Provenance:
    """`files` are names alone: results are passed on, and folders can be private. None is a time that is not known."""

    stations: int
    last: pd.Timestamp
    first: pd.Timestamp | None = None
    files: tuple[str, ...] = ()
    made: pd.Timestamp | None = None

    @classmethod
    def of(cls, observations: Observations, before: pd.Timestamp | None = None) -> "Provenance":
        """Of the rows `before` a time, or of all, as of now."""
        rows = observations.table[["station", "time"]]
        rows = rows if before is None else rows[rows["time"] < before]
        files = tuple(PurePath(each).name for each in observations.reading_log.files)
        return cls(rows["station"].nunique(), rows["time"].max(), rows["time"].min(), files, now())

    def to_dict(self) -> dict[str, Any]:
        times = {name: time.isoformat() for name in _TIMES if pd.notna(time := getattr(self, name))}
        return {"stations": self.stations, "files": list(self.files), **times}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Provenance":
        times = {name: pd.Timestamp(stored[name]) for name in _TIMES if name in stored}
        return cls(stations=stored["stations"], files=tuple(stored["files"]), **times)


def now() -> pd.Timestamp:
    return pd.Timestamp.now("UTC").floor("s")
