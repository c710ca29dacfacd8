"""Experiments and benchmarks, which share one runner and one kind of folder."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from wqjax.engine import cluster
from wqjax.engine.devices import available_devices
from wqjax.errors import InputError
from wqjax.experiments import growth
from wqjax.experiments.bench import Bench
from wqjax.experiments.config import ExperimentConfig, code_digests
from wqjax.experiments.findings import Findings, summarise
from wqjax.experiments.plan import Plan
from wqjax.experiments.shelf import TRIALS, Shelf
from wqjax.experiments.tasks import read_tasks
from wqjax.forecasting import plugins
from wqjax.forecasting.forecaster import ConfigSource
from wqjax.jobs.folder import REPORT, Folder, Job, Writer, as_started, recorded
from wqjax.storage.manifest import BENCHMARK, EXPERIMENT, Manifest
from wqjax.storage.run_folder import BusyError, fingerprint, same_run

if TYPE_CHECKING:
    from wqjax.experiments.index_suite import IndexPlan

    AnyPlan = Plan | IndexPlan

log = logging.getLogger("wqjax")

SECONDS_BETWEEN_TRIES = 1.0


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
    return _run(EXPERIMENT, plan, [config], out, overwrite)


def benchmark(
    tasks: Any,
    config: ConfigSource = None,
    overrides: ConfigSource = None,
    *,
    forecasts: Mapping[str, str | Path] | None = None,
    index: bool = False,
    use_downstream: bool = False,
    isolate: bool = False,
    out: Folder = None,
    overwrite: bool = False,
    **settings: Any,
) -> Findings:
    """Run every model on every task in a folder. `config` and `settings` are an experiment's, such as `models`.

    Args:
        forecasts: Forecasts made elsewhere, by name: each a CSV file, or a folder with one for each task.
        index: Compare the estimators of the index, on the samples in `tasks`.
        use_downstream: Tell the models which station follows which, where a task says.
        isolate: Run each batch of trials in a new process, so that its time and memory owe nothing to the others.
    """
    if isolate and out is None:
        raise InputError("Isolated trials leave their results in a folder. Give `out`.")
    if index:
        from wqjax.experiments.index_suite import IndexPlan, IndexSuite

        if forecasts or use_downstream:
            raise InputError("--forecasts and --downstream are for forecasting tasks. Leave them out with --index.")
        suite = IndexPlan.of(IndexSuite.resolve(config, overrides, settings), tasks)
        return _run(BENCHMARK, suite, [config], out, overwrite, isolate)
    chosen = ExperimentConfig.resolve(config, overrides, settings)
    if chosen.studies or chosen.data:
        raise InputError("A benchmark takes its data and studies from its tasks. Remove `data` and `studies`.")
    studies, files = read_tasks(Path(tasks), chosen.model_fields_set, use_downstream)
    theirs = [{"name": name, "forecasts": str(path)} for name, path in (forecasts or {}).items()]
    ours = chosen.models if "models" in chosen.model_fields_set else [{}]
    chosen = ExperimentConfig.resolve(chosen, {"studies": studies, "models": [*ours, *theirs]})
    return _run(BENCHMARK, Plan.of(chosen, benchmark=True), [config, *files], out, overwrite, isolate)


def _run(
    kind: str, plan: "AnyPlan", inputs: Sequence[Any], out: Folder, overwrite: bool, isolate: bool = False
) -> Findings:
    available_devices()  # hosts must meet before JAX starts
    if isolate and not cluster.alone():
        raise InputError("Hosts that train together cannot --isolate. Start them without WQJAX_COORDINATOR.")
    job = Job(out, overwrite, _manifest(kind, plan), [*plan.files, *inputs])
    folder = None if out is None else Path(out)
    job, plan, is_same = _picked_up(job, plan, folder) if folder else (job, plan, False)
    if not is_same:
        plan.check()
    bench = Bench(Shelf(folder and folder / TRIALS, overwrite), isolate)
    if overwrite and is_same and folder and (folder / TRIALS).is_dir():
        plan.carry_out(bench)  # mends the trials, which the tables' manifest does not list

    def work(checkpoints: Path | None) -> tuple[Findings, Writer]:
        findings = summarise(plan.carry_out(bench), benchmark=kind == BENCHMARK)

        def write(drafts: Path) -> None:
            from wqjax.report.experiments import write_experiment_report

            write_experiment_report(findings, plan.settings, drafts / REPORT)

        return findings, write

    helped = False
    while True:
        try:
            return job.carry_out(Findings, work)
        except BusyError:
            if not cluster.alone() or (folder and not same_run(folder, job.wanted) and helped):
                raise
        if not helped:
            log.info("Another process is working in %s. This one takes the trials that are left.", folder)
            helped = bool(plan.carry_out(bench))
        time.sleep(SECONDS_BETWEEN_TRIES)


def _picked_up(job: Job, plan: "AnyPlan", folder: Path) -> tuple[Job, "AnyPlan", bool]:
    """The job and the plan as they go on from what is in `folder`, and whether that is the very same run."""
    found, started = Manifest.find(folder), same_run(folder, job.wanted)
    differs = bool(found and found.difference(job.wanted))
    is_same = bool(started or (found and not differs))
    if found and differs and growth.adds_to(job.wanted, found) and not found.edited(folder):
        log.info("Adding to the trials in %s.", folder)
        job, started = replace(job, overwrite=True), started or found
    if started:
        plan = _with_defaults_of(started, plan, job.wanted)
        job = replace(job, wanted=replace(job.wanted, settings=_manifest(job.wanted.kind, plan).settings))
    return job, plan, is_same


def _manifest(kind: str, plan: "AnyPlan") -> Manifest:
    every, given = [], []
    for study, entry, digest in plan.entries:
        code = {"code": digests} if (digests := code_digests(entry.model_dump())) else {}
        every.append({"study": study, growth.DATA: digest, **recorded(entry, only_given=False), **code})
        given.append({"study": study, **recorded(entry, only_given=True), **code})
    return Manifest(kind, {"models": every}, {"models": given}, fingerprint(*plan.tables))


def _with_defaults_of(started: Manifest, plan: "AnyPlan", wanted: Manifest) -> "AnyPlan":
    """A model that the run already has keeps the defaults that it started with."""
    stored = {growth.name_of(each): each for each in plugins.distrusted(started.settings, wanted.settings)["models"]}
    entries = []
    for (_, entry, _), described in zip(plan.entries, wanted.settings["models"], strict=True):
        earlier = stored.get(growth.name_of(described), {})
        entries.append(as_started(entry, {key: earlier[key] for key in earlier.keys() - {*growth.COUNTS, "grid"}}))
    return plan.with_entries(entries)
