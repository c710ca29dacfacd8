"""Carries a job out in its run folder, once, on one host or several."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.engine import cluster
from wqjax.engine.devices import available_devices
from wqjax.forecasting import plugins
from wqjax.settings import Settings
from wqjax.storage.checkpoint_files import CHECKPOINTS
from wqjax.storage.manifest import Manifest
from wqjax.storage.models import MODEL_FILES
from wqjax.storage.run_folder import SUCCESSOR, fingerprint, open_run, same_run
from wqjax.storage.tables import Tables

log = logging.getLogger("wqjax")

REPORT = "report.html"
# The run folder of a monitor's model, within the monitor's own.
FIT = "fit"
# Files count by their content, as data, and not by their paths.
PATH_SETTINGS: Any = {"data": True, "reading": True, "forecasts": True, "inputs": {"static", "upstream"}}

Folder = str | Path | None
S = TypeVar("S", bound=Settings)
T = TypeVar("T", bound=Tables)
# Writes a job's files other than its tables into a folder.
Writer = Callable[[Path], None]


@dataclass(frozen=True)
class Job:
    """`inputs` are what the job reads; those that are files are never replaced."""

    out: Folder
    overwrite: bool
    wanted: Manifest
    inputs: Collection[Any]

    def started_with(self) -> dict[str, Any]:
        """The settings of this job's run, if it is already in `out`. Their defaults may not be today's."""
        started = self.out is not None and same_run(Path(self.out), self.wanted)
        return plugins.distrusted(started.settings, self.wanted.settings) if started else {}

    def carry_out(self, tables: type[T], work: Callable[[Path | None], tuple[T, Writer]]) -> T:
        """Do `work`, which takes a folder for checkpoints, unless it is already done in `out`."""
        available_devices()
        if self.out is None:
            return work(None)[0]
        folder = Path(self.out)
        if not cluster.leads():
            finished, replacing = cluster.from_leader((False, False))
            workplace = folder / SUCCESSOR if replacing else folder
            return tables.read(folder) if finished else work(workplace / CHECKPOINTS)[0]
        outputs = [*MODEL_FILES, REPORT, *tables.outputs()]
        with open_run(folder, self.wanted, outputs, inputs=self.inputs, overwrite=self.overwrite) as run:
            if cluster.from_leader((run.finished, run.workplace != folder))[0]:
                results = tables.read(folder)
                log.info("The run in %s is already finished.", folder)
                return results
            results, write = work(run.checkpoints)
            with run.finishing() as drafts:
                write(drafts)
                results.write(drafts)
        return results


def describe_run(
    kind: str, settings: Settings, data: Sequence[pd.DataFrame], trained: Provenance, **arguments: Any
) -> Manifest:
    """`arguments` are settings that the job takes beside its config."""
    every, given = (recorded(settings, only_given) | arguments for only_given in (False, True))
    return Manifest(kind, every, given, fingerprint(*data), provenance=trained.to_dict())


def recorded(settings: Settings, only_given: bool) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude=PATH_SETTINGS, exclude_unset=only_given)


def as_started(settings: S, stored: dict[str, Any]) -> S:
    """`settings` with the values of `Job.started_with`."""
    return settings.resolve(settings, {key: stored[key] for key in type(settings).model_fields if key in stored})
