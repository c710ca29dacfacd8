"""Finished trials, each in a run folder that is named after what defines it."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

from wqjax.engine import cluster
from wqjax.errors import InputError
from wqjax.experiments.outcomes import Outcome
from wqjax.storage.manifest import TRIAL, Manifest
from wqjax.storage.run_folder import BusyError, open_run, remove_checkpoints

TRIALS, UNDER_WAY = "trials", ".under-way"


def digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def name_of(definition: dict[str, Any]) -> str:
    return f"{re.sub('[^a-z0-9]+', '-', definition['model'].lower()).strip('-')[:40]}-{digest(definition)}"


@dataclass
class Shelf:
    """Without a `folder` it keeps outcomes in memory alone. With `overwrite`, a damaged trial counts as missing."""

    folder: Path | None
    overwrite: bool = False
    _outcomes: dict[str, Outcome] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        if name in self._outcomes or self.folder is None:
            return name in self._outcomes
        path = self.folder / name
        if not (manifest := Manifest.find(path)) or not manifest.finished:
            return False
        if (edited := manifest.edited(path)) and not self.overwrite:
            raise InputError(f"{path / edited[0]} has been damaged or edited. Add --overwrite to run its trial again.")
        return not edited and not manifest.lost(path)

    def get(self, name: str) -> Outcome:
        if name not in self._outcomes and self.folder:
            self._outcomes[name] = Outcome.read(self.folder / name)
        return self._outcomes[name]

    def put(
        self,
        definition: dict[str, Any],
        outcome: Outcome,
        write: Callable[[Path], None] = lambda folder: None,
        provenance: dict[str, Any] | None = None,
    ) -> None:
        """`write` adds the trial's other files."""
        name = name_of(definition)
        # Otherwise it is read back, so that a resumed experiment sums up the very same numbers.
        if self.folder is None or not cluster.alone():
            self._outcomes[name] = outcome
        if self.folder and cluster.leads():
            wanted = Manifest(TRIAL, definition, {}, digest(definition), provenance=provenance or {})
            with open_run(self.folder / name, wanted, (), overwrite=True) as run, run.finishing() as drafts:
                outcome.write(drafts)
                write(drafts)

    @contextmanager
    def claiming(self, names: list[str], wait: bool) -> Iterator[Path | None]:
        """Keep other processes from these trials, and yield a folder for their checkpoints."""
        if self.folder is None:
            yield None
            return
        scratch = self.folder / UNDER_WAY / digest(names)
        if not cluster.leads():
            yield scratch
            return
        scratch.parent.mkdir(parents=True, exist_ok=True)
        try:
            # Hosts that train together cannot pass a batch over unless all do.
            held = filelock.FileLock(scratch.with_suffix(".lock")).acquire(blocking=wait or not cluster.alone())
        except filelock.Timeout:
            raise BusyError("Another process has these trials.") from None
        with held:
            yield scratch
            remove_checkpoints(scratch)
