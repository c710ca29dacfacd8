"""Input selection."""

from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.forecasting.config import SelectionSettings
from wqjax.forecasting.selection import Information, rank_table
from wqjax.jobs.folder import REPORT, Folder
from wqjax.reading import read_observations
from wqjax.storage.files import write_table
from wqjax.storage.manifest import MANIFEST
from wqjax.storage.outputs import writing_outputs


def select(
    source: Any,
    target: str | None = None,
    *,
    information: Information = "cv",
    threshold: float = 0.01,
    step: str | None = None,
    out: Folder = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Rank the inputs of `target`, or of every variable, by comprehensive weight."""
    SelectionSettings.resolve({"information": information, "threshold": threshold})
    if out and (Path(out) / MANIFEST).exists():
        raise InputError(f"{out} holds a run, whose report would be lost. Choose another --out.")
    observations = read_observations(source)
    paths = {"out": Path(out) / "weights.csv", "report": Path(out) / REPORT} if out else {}
    with writing_outputs(observations.reading_log.inputs, overwrite, **paths) as drafts:
        ranking, wanted = rank_table(observations.table, target, information, threshold, step)
        if out:
            from wqjax.report.experiments import write_selection_report

            write_selection_report(ranking, wanted, Provenance.of(observations), drafts["report"])
            write_table(wanted, drafts["out"])
    return wanted
