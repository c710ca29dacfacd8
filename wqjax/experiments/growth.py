"""Whether an experiment only adds to an earlier one: more seeds, models, grid points, candidates or tasks."""

from dataclasses import replace
from typing import Any

from wqjax.experiments.config import axes_of
from wqjax.storage.manifest import Manifest

DATA, COUNTS = "data_digest", ("seeds", "search_trials")


def name_of(entry: dict[str, Any]) -> tuple[str, str]:
    """What tells apart the entries that a manifest lists under `models`."""
    return entry["study"], entry.get("name") or entry["model"]


def adds_to(wanted: Manifest, earlier: Manifest) -> bool:
    if wanted.kind != earlier.kind:
        return False
    now = _by_entry(wanted)
    return all(name in now and _contains(now[name], old) for name, old in _by_entry(earlier).items())


def _by_entry(manifest: Manifest) -> dict[tuple[str, str], Manifest]:
    entries = zip(manifest.settings["models"], manifest.given["models"], strict=True)
    return {
        name_of(every): replace(
            manifest,
            settings=every,
            given={key: value for key, value in given.items() if key not in (*COUNTS, "grid")},
            data_fingerprint=every.get(DATA, ""),  # format 1 has none, as it kept no trials to add to
        )
        for every, given in entries
    }


def _contains(new: Manifest, old: Manifest) -> bool:
    axes = axes_of(new.settings.get("grid", {}))
    points = [
        value in axes.get(key, ()) for key, values in axes_of(old.settings.get("grid", {})).items() for value in values
    ]
    counts = [old.settings.get(key, 0) <= new.settings.get(key, 0) for key in COUNTS]
    return not old.difference(new) and all(points + counts)
