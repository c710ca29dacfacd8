"""Experiments and input selection."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.experiments.config import ExperimentConfig
from wqjax.experiments.findings import Findings, summarise
from wqjax.experiments.running import Plan
from wqjax.forecasting.config import SelectionSettings
from wqjax.forecasting.forecaster import ConfigSource
from wqjax.forecasting.selection import Information, rank_table
from wqjax.jobs.folder import REPORT, Folder, Job, Writer, as_started, recorded
from wqjax.reading import read_observations
from wqjax.storage.files import write_table
from wqjax.storage.manifest import MANIFEST, Manifest
from wqjax.storage.outputs import writing_outputs
from wqjax.storage.run_folder import fingerprint


def train(
    config: ConfigSource,
    overrides: ConfigSource = None,
    *,
    data: Any = None,
    out: Folder = None,
    overwrite: bool = False,
    **settings: Any,
) -> Findings:
    """Run an experiment. `data`, a DataFrame or files, takes the place of the config's."""
    plan = Plan.of(ExperimentConfig.resolve(config, overrides, settings), data)
    every, given = (
        {"models": [{"study": study, **recorded(entry, only_given)} for study, entry, _ in plan.steps]}
        for only_given in (False, True)
    )
    job = Job(out, overwrite, Manifest("experiment", every, given, fingerprint(*plan.tables)), [*plan.files, config])
    if started := job.started_with():
        steps = zip(plan.steps, started["models"], strict=True)
        plan = replace(plan, steps=[(study, as_started(entry, own), period) for (study, entry, period), own in steps])

    def work(checkpoints: Path | None) -> tuple[Findings, Writer]:
        findings = summarise(plan.carry_out(checkpoints))

        def write(folder: Path) -> None:
            from wqjax.report.experiments import write_experiment_report

            write_experiment_report(findings, plan, folder / REPORT)

        return findings, write

    return job.carry_out(Findings, work)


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
