"""A folder whose files a routine job brings up to date, each in one step, and never as a whole."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wqjax.errors import InputError
from wqjax.storage.files import DRAFT
from wqjax.storage.manifest import MANIFEST, MONITOR, Manifest
from wqjax.storage.run_folder import locked, require_free, require_no_input


@dataclass(frozen=True)
class RoutineFolder:
    path: Path

    @property
    def manifest(self) -> Manifest:
        found = Manifest.find(self.path) or Manifest(MONITOR, {}, {}, "")
        if found.kind != MONITOR:
            raise InputError(f"{self.path} holds a {found.kind} run. Give the monitor an --out folder of its own.")
        return found

    def holds(self, name: str) -> bool:
        """Whether the file is there, and is the routine's own."""
        return name in self.manifest.files and (self.path / name).is_file()

    def claim(self, names: Collection[str]) -> None:
        """Record files as the routine's own before they are written, so that a kill leaves none unaccounted for."""
        manifest = self.manifest
        require_free(self.path, set(names) - set(manifest.files))
        replace(manifest, files=manifest.files | dict.fromkeys(names)).write(self.path)

    def keep_only(self, names: Collection[str]) -> None:
        """Remove the routine's other files, and the drafts that a kill left."""
        manifest = self.manifest
        for name in (MANIFEST, *manifest.files):
            for draft in self.path.glob(f"{DRAFT}-*-{name}"):
                draft.unlink(missing_ok=True)
        for name in set(manifest.files) - set(names):
            (self.path / name).unlink(missing_ok=True)
        replace(manifest, files=dict.fromkeys(names), finished=True).write(self.path)


@contextmanager
def open_routine(path: Path, outputs: Collection[str], inputs: Collection[Any]) -> Iterator[RoutineFolder]:
    """Keeps other processes out meanwhile. A user's file in the way of `outputs` is refused before any work."""
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give --out a folder.")
    folder = RoutineFolder(path)
    own = folder.manifest.files
    require_free(path, set(outputs) - set(own))
    require_no_input(path, own, inputs)
    with locked(path):
        yield folder
