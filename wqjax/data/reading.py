"""Files and DataFrames into Observations."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.data.observations import COLUMNS, Observations
from wqjax.data.vocabulary import interpret
from wqjax.errors import InputError


def read_observations(
    source: Any,
    *,
    station: str | None = None,
    time: str | None = None,
    year: int | None = None,
    dayfirst: bool | None = None,
) -> Observations:
    if isinstance(source, Observations):
        return source
    if isinstance(source, pd.DataFrame):
        cells = source.reset_index(names="time") if isinstance(source.index, pd.DatetimeIndex) else source
    else:
        paths = [Path(path) for path in (source if isinstance(source, list | tuple) else [source])]
        paths = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
        cells = pd.concat([pd.read_csv(path, dtype=str) for path in paths])
    cells = cells.rename(columns={station or "Station": "station", time or "Dates": "time"})
    if "time" not in cells:
        raise InputError("No time column. Name it with --time.")
    cells = cells.assign(station=cells.get("station", "station"), time=pd.to_datetime(cells["time"]))
    if "variable" not in cells:
        cells = cells.melt(["station", "time"])
    text = cells["value"].astype(str)
    table = cells.assign(
        station=cells["station"].astype(str),
        value=pd.to_numeric(text.str.lstrip("<>"), errors="coerce").astype(float),
        censored=cells.get("censored", text.str[0].where(text.str[0].isin(["<", ">"]))).fillna(""),
        indicator=cells["variable"].map(lambda name: interpret(name).indicator),
        unit=cells.get("unit", cells["variable"].map(lambda name: interpret(name).unit)).fillna(""),
    )
    table = table.dropna(subset="value").sort_values(["station", "time", "variable"], ignore_index=True)[
        COLUMNS
    ]
    observations = Observations(table.astype(dict.fromkeys(set(COLUMNS) - {"time", "value"}, "category")))
    logging.getLogger("wqjax").info(observations.summary())
    return observations


def read(source: Any, **options: Any) -> pd.DataFrame:
    return read_observations(source, **options).table
