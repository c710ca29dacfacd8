"""Readings from different depths into different series, with the depth in the station's label."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float64, Int

from wqjax.data.observations import at_depth
from wqjax.data.reading_log import ReadingLog
from wqjax.reading.containers.sheets import spread
from wqjax.text import counted

# Depths are in metres. A station has layers if one visit spans LAYERS_APART, or if most visits span SAME_DEPTH.
SAME_DEPTH, LAYERS_APART = 0.299, 1.0
# Depths that follow one another this closely are one sensor that sways, or one depth that a sampler aims at.
JITTER, JITTER_SHARE = 0.45, 0.04
WIDEST_LEVEL, WIDEST_LEVEL_SHARE = 1.0, 0.15
# Where each visit has one depth, only levels this far apart are different water.
LONE_LEVELS_APART = 1.5
LONGEST_CAST = pd.Timedelta(hours=3)
# In metres an hour. A cast sinks faster than most tides rise, and a winch that never rests faster than any.
CAST_SPEED, WINCH_SPEED = 1.0, 3.0
# The share of a profile, at either end, that can stand for the surface or the bottom.
END_SHARE = 0.2


def separate_depths(
    station: pd.Categorical,
    time: np.ndarray,
    depth: Float64[np.ndarray, " row"],
    layer: pd.Categorical,
    row: Int[np.ndarray, " cell"],
    variable: Int[np.ndarray, " cell"],
    reading_log: ReadingLog,
) -> tuple[pd.Categorical, np.ndarray]:
    """Each row's label and time. `layer` is the depth in words, for rows without a number.

    A station that has one depth at a time, such as a moored sonde under the tide, keeps its name.
    """
    rows = pd.DataFrame({"station": station.codes, "time": time, "depth": depth}).dropna(subset="depth")
    rows = rows[_span(rows["depth"], rows["station"]) >= SAME_DEPTH].sort_values(["station", "time"], kind="stable")
    labels = np.full(len(time), "", object)
    worded = pd.Series(layer.codes)[np.isnan(depth) & (layer != "")]
    worded = worded[worded.groupby(station.codes[worded.index]).transform("nunique") > 1]
    labels[worded.index] = layer.categories.to_numpy(object)[worded]
    if len(rows):
        rows["visit"] = _visits(rows)
        rows["span"] = _span(rows["depth"], rows["visit"])
        layered = _by_station(rows, rows["span"], "max") >= LAYERS_APART
        layered |= _by_station(rows, rows["span"], "median") >= SAME_DEPTH
        lone = rows[~layered & _has_gaps(rows)]
        for levels_of, chosen in ((_lone_levels, lone), (_fixed_levels, rows[layered])):
            if len(chosen):
                fixed = levels_of(chosen)
                labels[fixed.index] = fixed
        profiles = rows[layered & (labels[rows.index] == "")]
        if len(profiles):
            labels[profiles.index] = _layers(profiles, row, variable)
            time = time.copy()
            time[profiles.index] = profiles.groupby("visit")["time"].transform("max")
            reading_log.note("A profile gives a surface, a middle and a bottom series, timed at the end of its cast.")
    codes, texts = pd.factorize(labels)
    if not any(texts):
        return station, time
    which, pairs = pd.factorize(station.codes.astype(np.int64) * len(texts) + codes)
    places, depths = station.categories[pairs // len(texts)], texts[pairs % len(texts)]
    names = [at_depth(place, text) for place, text in zip(places, depths, strict=True)]
    reading_log.note(
        f"Depths are separate series at {counted(places[depths != ''].nunique(), 'station')}, "
        f"with names such as {names[int((depths != '').argmax())]!r}."
    )
    return spread(names, which), time


def _span(values: pd.Series, groups: pd.Series) -> pd.Series:
    if len(groups) and groups.is_monotonic_increasing:  # runs need no hashing
        starts = np.flatnonzero(np.diff(groups.to_numpy(np.int64), prepend=-1))
        highest, lowest = (end.reduceat(values.to_numpy(), starts) for end in (np.maximum, np.minimum))
        return pd.Series(np.repeat(highest - lowest, np.diff(starts, append=len(groups))), values.index)
    grouped = values.groupby(groups)
    return grouped.transform("max") - grouped.transform("min")


def _by_station(rows: pd.DataFrame, values: pd.Series, statistic: Any) -> pd.Series:
    return values.groupby(rows["station"]).transform(statistic)


def _visits(rows: pd.DataFrame) -> pd.Series:
    """Number the rows that were taken together: at one instant, in one cast, or by a winch within an hour."""
    time, depth, first = rows["time"], rows["depth"], rows["station"].diff() != 0
    instant, hour = (first | (each != each.shift()) for each in (time, time.dt.floor("h")))
    burst = first | (time.diff() > LONGEST_CAST)
    in_instant, in_hour, in_burst = (_span(depth, starts.cumsum()) for starts in (instant, hour, burst))
    duration = _span(time, burst.cumsum())
    is_cast = (duration <= LONGEST_CAST) & (in_burst >= CAST_SPEED * duration.dt.total_seconds() / 3600)
    is_winch = _by_station(rows, in_hour - in_instant, "median") >= WINCH_SPEED
    return burst.where(is_cast, hour.where(is_winch, instant)).cumsum()


def _levels(rows: pd.DataFrame, apart: float, share: float = 0.0) -> pd.Series:
    """Number each station's runs of depths, which end at a gap of `apart`, or of a `share` of the depth."""
    ordered = rows[["station", "depth"]].sort_values(["station", "depth"])
    gap = ordered["depth"].diff() > np.maximum(apart, share * ordered["depth"])
    return (gap | (ordered["station"].diff() != 0)).cumsum().reindex(rows.index)


def _has_gaps(rows: pd.DataFrame) -> pd.Series:
    """Whether a station's depths skip a band, as levels far apart must. It spares sorting those of a moored sonde."""
    band = np.floor(rows["depth"] / (0.49 * LONE_LEVELS_APART))
    return _by_station(rows, band, "nunique") <= _span(band, rows["station"])


def _is_narrow(rows: pd.DataFrame, level: pd.Series) -> pd.Series:
    return _span(rows["depth"], level) <= np.maximum(WIDEST_LEVEL, WIDEST_LEVEL_SHARE * rows["depth"])


def _lone_levels(rows: pd.DataFrame) -> pd.Series:
    """Labels for the stations that have one depth at a time, and return to a few that are far apart."""
    level = _levels(rows, LONE_LEVELS_APART - 1e-6)
    least = np.maximum(2, _by_station(rows, level, "size") / 10)
    sound = _is_narrow(rows, level) & (level.groupby(level).transform("size") >= least)
    chosen = _by_station(rows, sound, "min") & (_span(level, rows["station"]) > 0)
    return _level_labels(rows[chosen], level[chosen])


def _fixed_levels(rows: pd.DataFrame) -> pd.Series:
    """Labels for the stations whose visits return to the same depths, roughly or else exactly."""
    labels = []
    for apart, share in ((JITTER, JITTER_SHARE), (0.005, 0.0)):
        level = _levels(rows, apart, share)
        visits = rows["visit"].groupby(level).transform("nunique")
        regular = 2 * visits > _span(rows["visit"], level)
        regular &= (visits > 1) | (_span(rows["visit"], rows["station"]) == 0)
        regular &= _is_narrow(rows, level) & (_span(rows["depth"], rows["visit"] * (level.max() + 1) + level) <= 0.005)
        most_at_once = _by_station(rows, level.groupby(rows["visit"]).transform("nunique"), "max")
        fixed = (_by_station(rows, regular, "mean") >= 0.98) & (_span(level, rows["station"]) < 1.5 * most_at_once)
        labels.append(_level_labels(rows[fixed], level[fixed]))
        rows = rows[~fixed]
    return pd.concat(labels)


def _level_labels(rows: pd.DataFrame, level: pd.Series) -> pd.Series:
    """A level that sways is named to the half metre, so that more rows seldom change its name."""
    levels = rows.groupby(level).agg(station=("station", "first"), depth=("depth", "median"), sway=("depth", "std"))
    rough = levels.assign(depth=(2 * levels["depth"]).round() / 2)
    distinct = ~rough.duplicated(["station", "depth"], keep=False)
    depths = rough["depth"].where((levels["sway"] > 1e-6) & distinct, levels["depth"].round(2))
    return level.map(depths.map("{:g} m".format)).astype(object)


def _layers(rows: pd.DataFrame, row: Int[np.ndarray, " cell"], variable: Int[np.ndarray, " cell"]) -> np.ndarray:
    """The surface and the bottom are where a variable's profile ends, unless it stopped short of halfway."""
    depth = rows["depth"]
    top, bottom = (depth.groupby(rows["visit"]).transform(end) for end in ("min", "max"))
    halfway = _by_station(rows, ((top + bottom) / 2).where(rows["span"] >= SAME_DEPTH), "median")
    cells = pd.DataFrame({"variable": variable}, row).join(rows[["visit", "depth"]], how="inner")
    profile = cells.groupby(["visit", "variable"])["depth"]
    starts, ends = (rows.index.isin(cells.index[cells["depth"] == profile.transform(end)]) for end in ("min", "max"))
    near = END_SHARE * rows["span"]
    at_surface = starts & (depth <= top + near) & (depth <= halfway)
    at_bottom = ends & (depth >= bottom - near) & (depth > halfway)
    return np.select([at_surface, at_bottom], ["surface", "bottom"], "middle")
