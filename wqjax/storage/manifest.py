"""`run.json`: what a run was asked to do, whether it has finished, and each file that it wrote."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from wqjax.errors import InputError
from wqjax.storage import format1
from wqjax.storage.files import file_digest, write_json
from wqjax.storage.versions import FORMAT_VERSION, read_versioned

MANIFEST = "run.json"
# The kind of folder that a routine keeps up to date.
MONITOR, EXPERIMENT, BENCHMARK, TRIAL = "monitor", "experiment", "benchmark", "trial"
RECORDED_PACKAGES = ("wqjax", "jax", "flax", "optax", "orbax-checkpoint", "numpy", "pandas")


def installed_packages() -> dict[str, str]:
    return {name: version(name) for name in RECORDED_PACKAGES}


@dataclass(frozen=True)
class Manifest:
    """Two runs are the same if their data is, and if they agree on every setting that either was given.

    Attributes:
        settings: Every setting, with the defaults of the release that started the run.
        given: The settings that the user chose.
        files: The digest of each result by its path in the folder; None in format 1, and for a monitor.
        provenance: What the run's model was trained on, and when; empty where that was not recorded.
    """

    kind: str
    settings: dict[str, Any]
    given: dict[str, Any]
    data_fingerprint: str
    packages: dict[str, str] = field(default_factory=installed_packages)
    finished: bool = False
    files: dict[str, str | None] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def find(cls, run: Path) -> "Manifest | None":
        if not (run / MANIFEST).exists():
            return None
        try:
            stored = read_versioned(run / MANIFEST)
            manifest = cls(**(format1.manifest(run, stored) if stored.pop("format") == 1 else stored))
            if any(PurePath(name).anchor or ".." in PurePath(name).parts for name in manifest.files):
                raise ValueError("it lists a file outside its folder")
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise InputError(f"{run / MANIFEST} is damaged or was not written by wqjax. Use another folder.") from error
        return manifest

    def write(self, run: Path) -> None:
        write_json({"format": FORMAT_VERSION, **asdict(self)}, run / MANIFEST)

    def difference(self, wanted: "Manifest") -> str | None:
        """How this run differs from the one that is wanted, in words."""
        if self.kind != wanted.kind:
            return f"a {self.kind} run"
        if self.data_fingerprint != wanted.data_fingerprint:
            return "a run on other data"
        changed = dict.fromkeys(_changed(self.settings, wanted.settings, [self.given, wanted.given], ()))
        return f"a run with other settings ({', '.join(changed)})" if changed else None

    def continues_as(self, wanted: "Manifest") -> bool:
        """Whether further work builds on this run. A finished one is mended only by the packages that made it."""
        same_packages = self.packages == installed_packages() and None not in self.files.values()
        return not self.difference(wanted) and (same_packages or not self.finished)

    def lost(self, run: Path) -> list[str]:
        """The results that are missing or empty."""
        return [name for name in self.files if not (run / name).is_file() or not (run / name).stat().st_size]

    def edited(self, run: Path) -> list[str]:
        lost = self.lost(run)
        checked = {name: digest for name, digest in self.files.items() if digest and name not in lost}
        return [name for name, digest in checked.items() if file_digest(run / name) != digest]


def _changed(old: Any, new: Any, given: list[Any], keys: tuple[str, ...]) -> Iterator[str]:
    """The dotted keys that are in one of `given`, and whose values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {key: None for each in given for key in each}:
            yield from _changed(old.get(key), new.get(key), [each.get(key) or {} for each in given], (*keys, key))
    elif keys == ("models",) and len(old) == len(new):  # each model of an experiment has its own settings
        for old_model, new_model, *given_to_model in zip(old, new, *given, strict=True):
            yield from _changed(old_model, new_model, given_to_model, ())
    elif old != new:
        yield ".".join(keys)
