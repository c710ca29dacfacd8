"""The folder of one run. wqjax removes and replaces only the files that it wrote there, one by one."""

import hashlib
import logging
import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import filelock
import pandas as pd

from wqjax.errors import InputError
from wqjax.storage.checkpoint_files import CHECKPOINTS, checkpoint_files
from wqjax.storage.files import DRAFT, file_digest, file_ids
from wqjax.storage.manifest import MANIFEST, MONITOR, Manifest, installed_packages

log = logging.getLogger("wqjax")

# Where a run that is to replace a finished one keeps its manifest and checkpoints until it has finished too.
SUCCESSOR = ".successor"
LOCK, DRAFT_RESULTS = ".wqjax-lock", f"{DRAFT}-results"


class BusyError(InputError):
    """Another process holds the lock."""


@dataclass(frozen=True)
class Run:
    """`workplace` is `path`, or its `SUCCESSOR` while a finished run is being replaced."""

    path: Path
    workplace: Path
    manifest: Manifest
    finished: bool = False

    @property
    def checkpoints(self) -> Path:
        return self.workplace / CHECKPOINTS

    @contextmanager
    def finishing(self) -> Iterator[Path]:
        """Yield an empty folder for the results. Once all are written, they take the place of the earlier ones."""
        drafts = self.path / DRAFT_RESULTS
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir()
        try:
            yield drafts
            written = sorted(path for path in drafts.rglob("*") if path.is_file())
            self._commit(drafts, {path.relative_to(drafts).as_posix(): file_digest(path) for path in written})
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def _commit(self, drafts: Path, files: dict[str, str | None]) -> None:
        """In this order, a kill at any point leaves a manifest that lists every file of ours."""
        earlier = Manifest.find(self.path) or self.manifest
        require_free(self.path, files.keys() - earlier.files.keys())
        now_the_users = set(earlier.edited(self.path)) - files.keys()
        _remove(self.path, earlier.files.keys() - now_the_users)
        replacing = self.workplace != self.path
        if replacing:
            remove_checkpoints(self.path / CHECKPOINTS)
        manifest = replace(self.manifest, packages=installed_packages(), files=files, finished=False)
        manifest.write(self.path)
        _move(drafts, files, self.path)
        if replacing:
            _move(self.workplace, checkpoint_files(self.workplace), self.path)
        _discard(self.path / SUCCESSOR)
        replace(manifest, finished=True).write(self.path)


def fingerprint(*tables: pd.DataFrame) -> str:
    """A digest of the tables' rows that ignores their order."""
    digest = hashlib.sha256()
    for table in tables:
        digest.update(pd.util.hash_pandas_object(table, index=False).sort_values().to_numpy().tobytes())
    return digest.hexdigest()


@contextmanager
def open_run(
    path: Path, wanted: Manifest, outputs: Collection[str], *, inputs: Collection[Any] = (), overwrite: bool = False
) -> Iterator[Run]:
    """Start the run in `path`, or pick up the same run there, and keep other processes out meanwhile.

    `outputs` are the results that it may write, so that a file in their way is refused before any work.
    """
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. Give --out a folder.")
    run = _plan(path, wanted, outputs, inputs, overwrite)  # before the lock, so that a refusal writes nothing
    if run.finished:
        yield run
        return
    with locked(path):
        run = _plan(path, wanted, outputs, inputs, overwrite)
        if not run.finished:
            _start(run)
        yield run


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / LOCK, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BusyError(f"Another process is working in {path}. Wait for it, or choose another --out.") from None
    try:
        yield
    finally:
        lock.release()


def same_run(path: Path, wanted: Manifest) -> Manifest | None:
    """The manifest of the run in `path` that the wanted one continues, if there is one."""
    found = (Manifest.find(folder) for folder in (path, path / SUCCESSOR))
    return next((each for each in found if each and each.continues_as(wanted)), None)


def own_files(path: Path) -> list[str]:
    """The files of the run in a folder, if it holds one, by their paths from there."""
    with suppress(InputError, OSError):
        if manifest := Manifest.find(path):
            successor = [f"{SUCCESSOR}/{name}" for name in own_files(path / SUCCESSOR)]
            return [MANIFEST, *manifest.files, *checkpoint_files(path), *successor]
    return []


def remove_checkpoints(folder: Path) -> None:
    _remove(folder.parent, checkpoint_files(folder.parent, folder.name))


def _plan(path: Path, wanted: Manifest, outputs: Collection[str], inputs: Collection[Any], overwrite: bool) -> Run:
    """Where and how to carry on, or a refusal. It changes nothing."""
    found = Manifest.find(path)
    if found and found.kind == MONITOR:
        raise InputError(f"{path} holds a monitor's record, which cannot be made again. Choose another --out.")
    difference = found and found.difference(wanted)
    if difference and not overwrite:
        raise InputError(f"{path} holds {difference}. Choose another --out, or add --overwrite to replace it.")
    if found and not difference and _is_done(path, found, wanted, overwrite):
        return Run(path, path, found, finished=True)
    ours = own_files(path)
    workplace = path / SUCCESSOR if found and found.finished and not found.continues_as(wanted) else path
    needed = {
        *outputs,
        *checkpoint_files(path),
        *(f"{SUCCESSOR}/{name}" for name in checkpoint_files(path / SUCCESSOR)),
    }
    require_free(path, needed - set(ours))
    require_no_input(path, ours, inputs)
    started = Manifest.find(workplace)
    return Run(path, workplace, started if started and started.continues_as(wanted) else wanted)


def _is_done(path: Path, found: Manifest, wanted: Manifest, overwrite: bool) -> bool:
    """Whether the same run needs no more work. A lost result comes back unasked only if it would be the same."""
    lost, edited, without_digests = found.lost(path), found.edited(path), None in found.files.values()
    if overwrite:
        return found.finished and not (lost or edited or without_digests)
    if edited:
        raise InputError(
            f"{path / edited[0]} has been damaged or edited since the run wrote it. "
            "Add --overwrite to make it again, or choose another --out."
        )
    if lost and found.continues_as(wanted):
        return False
    if lost:
        log.warning("%s has lost %s. Add --overwrite to make the run again.", path, ", ".join(lost))
    return found.finished


def _start(run: Run) -> None:
    earlier = Manifest.find(run.workplace)
    for abandoned in run.workplace.glob(f"{DRAFT}-*-{MANIFEST}"):
        abandoned.unlink()
    if earlier != run.manifest:
        remove_checkpoints(run.checkpoints)
    replace(run.manifest, files=earlier.files if earlier else {}).write(run.workplace)


def require_free(path: Path, names: Iterable[str]) -> None:
    for name in sorted(names):
        not_folders = [each for each in PurePath(name).parents if (path / each).is_file()]
        if not_folders or os.path.lexists(path / name):
            blocking = not_folders[0] if not_folders else name
            raise InputError(f"{path} holds {blocking}, which no run wrote. Move that, or choose another --out.")


def require_no_input(path: Path, names: Iterable[str], inputs: Collection[Any]) -> None:
    input_ids = file_ids(inputs)
    for name in names:
        if file_ids([path / name]) & input_ids:
            raise InputError(f"{path / name} is an input, and would be lost. Copy it elsewhere, or change --out.")


def _discard(path: Path) -> None:
    """Remove the run in a folder, its manifest last, and the folder if that empties it."""
    _remove(path.parent, [f"{path.name}/{name}" for name in reversed(own_files(path))])


def _remove(path: Path, names: Iterable[str]) -> None:
    for name in names:
        if (path / name).is_file():
            (path / name).unlink()
            _prune(path, name)


def _move(source: Path, names: Iterable[str], target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / name, target / name)
        _prune(source, name)


def _prune(path: Path, name: str) -> None:
    """Remove the folders that a file leaves empty."""
    with suppress(OSError):
        for folder in PurePath(name).parents[:-1]:
            (path / folder).rmdir()
