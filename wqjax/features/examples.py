"""Builds the examples of chosen origins and stations, a block at a time so that memory follows the data."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Int

from wqjax.features import gappy
from wqjax.features.catalogue import FIELDS, among
from wqjax.features.past import LARGEST_GUIDE, Block, Past
from wqjax.features.summaries import LOOK_BACK, SPAN
from wqjax.features.threads import worker_threads
from wqjax.features.timeline import Timeline
from wqjax.features.windows import Examples

CHUNK_CELLS = 250_000

Arrays = dict[str, np.ndarray]


def examples_at(
    timeline: Timeline, time: Int[np.ndarray, " example"], station: Int[np.ndarray, " example"]
) -> Examples:
    """There must be at least one."""
    time, station = time.astype(np.int32), station.astype(np.int32)
    count, tasks, horizon = len(time), timeline.tasks, timeline.horizon
    shapes = dict.fromkeys(["context", "network", "levels"], (tasks, 0)) | {"common": (0,), "coming": (0, horizon)}
    shapes |= dict.fromkeys(["paths", "cues"], (tasks, 0, horizon))
    arrays: Arrays = {name: np.zeros((count, *shape), np.float32) for name, shape in shapes.items()}
    if timeline.local:
        arrays |= _joined(_chunks(timeline, time, station), count)
    else:
        arrays["anchor"], arrays["scale"] = (
            np.tile(x, (count, 1)) for x in (timeline.scaling.centre, timeline.scaling.spread)
        )
    recent = time[:, None] - np.arange(LOOK_BACK)
    reporting = (~np.isnan(timeline.series[recent.clip(0), station[:, None], :tasks])).any(axis=1)
    arrays["weight"] = arrays.get("weight", np.float32(1)) * reporting
    arrays["common"] = np.concatenate([arrays["common"], timeline.static[station]], axis=1)
    return Examples(timeline.series, timeline.bounds, timeline.censored, time, station, split=np.int32(0), **arrays)


def _chunks(timeline: Timeline, time: np.ndarray, station: np.ndarray) -> Iterator[tuple[np.ndarray, Arrays]]:
    """Rows and their arrays, a few at a time so that the work stays in the cache."""
    per_chunk = max(1, CHUNK_CELLS // (timeline.tasks * max(SPAN, timeline.horizon * timeline.cycle.most)))
    by_station, size = np.argsort(station, kind="stable"), timeline.stations_at_a_time
    stations, firsts = np.unique(station[by_station], return_index=True)
    with worker_threads() as threads:
        for number, rows in enumerate(np.split(by_station, firsts[size::size])):
            block = Block(timeline, stations[number * size :][:size], time[rows].max() + 1)
            first, *others = np.array_split(rows, -(-len(rows) // per_chunk))
            yield first, _arrays(block, time[first], station[first])  # alone, as it lays the block out
            parts = threads.map(_arrays, [block] * len(others), (time[c] for c in others), (station[c] for c in others))
            yield from zip(others, parts, strict=True)


def _joined(chunks: Iterator[tuple[np.ndarray, Arrays]], count: int) -> Arrays:
    arrays: Arrays = {}
    for rows, part in chunks:
        for name, array in part.items():
            if name not in arrays:
                arrays[name] = np.empty((count, *array.shape[1:]), np.float32)
            arrays[name][rows] = array
    return arrays


def _arrays(block: Block, time: np.ndarray, station: np.ndarray) -> Arrays:
    past, timeline = Past(block, time, station), block.timeline
    recent, scaling = past.recent, timeline.scaling
    arrays = {
        "anchor": past.anchor,
        "scale": np.concatenate([recent.scale, np.tile(scaling.change[timeline.tasks :], (len(time), 1))], axis=1),
        # Errors are judged in the variable's own units; the root stops a few wild series from taking over.
        "weight": np.sqrt(np.minimum(scaling.slope(recent.anchor) * recent.scale / past.usual_change, 20)),
    }
    for field, features in FIELDS.items():
        if columns := [features[name](past) for name in among(features, timeline.features)]:
            joined = np.concatenate(columns, axis=1) if field in ("common", "coming") else np.stack(columns, axis=2)
            arrays[field] = gappy.filled(joined).clip(-LARGEST_GUIDE, LARGEST_GUIDE)
    return arrays
