"""Experiments and input selection."""

from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.errors import InputError
from wqjax.experiments.config import ExperimentConfig
from wqjax.experiments.findings import Findings, summarise
from wqjax.experiments.running import Plan
from wqjax.forecasting.config import SelectionSettings
from wqjax.forecasting.forecaster import ConfigSource
from wqjax.forecasting.selection import Information, rank_table
from wqjax.jobs.folder import REPORT, Folder, Writer, in_run_folder
from wqjax.reading import read_observations
from wqjax.storage.files import protect_inputs, write_table
from wqjax.storage.run_folder import MANIFEST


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

    def work(checkpoints: Path | None) -> tuple[Findings, Writer]:
        findings = summarise(plan.carry_out(checkpoints))

        def write(folder: Path) -> None:
            from wqjax.report.experiments import write_experiment_report

            write_experiment_report(findings, folder / REPORT)

        return findings, write

    return in_run_folder(out, overwrite, "experiment", plan.settings, plan.tables, Findings, work)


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
    protect_inputs(observations.reading_log.files, out=out and Path(out) / "weights.csv")
    ranking, wanted = rank_table(observations.table, target, information, threshold, step)
    if out:
        from wqjax.report.experiments import write_selection_report

        write_selection_report(ranking, wanted, Path(out) / REPORT, overwrite=overwrite)
        write_table(wanted, Path(out) / "weights.csv", overwrite=overwrite)
    return wanted
