"""Opens a run folder of any kind, and applies its model."""

from pathlib import Path
from typing import Any

from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.forecasting.forecaster import Forecaster, StaticSource
from wqjax.forecasting.results import Results
from wqjax.jobs.folder import FIT
from wqjax.reading import read_observations
from wqjax.storage.files import write_table
from wqjax.storage.manifest import BENCHMARK, EXPERIMENT, MONITOR, TRIAL, Manifest
from wqjax.storage.models import DESCRIPTION
from wqjax.storage.outputs import writing_outputs


def load(path: str | Path, *, model: Any = None) -> Any:
    """The `Forecaster`, or the estimator of the index, in a run folder. `model` is your own module, if it had one."""
    path = _model_folder(Path(path))
    if (manifest := _manifest(path)).kind == "estimate" or manifest.settings.get("target") == "index":
        from wqjax.estimation.model import IndexModel

        return IndexModel.load(path)
    return Forecaster.load(path, model=model)


def load_results(path: str | Path) -> Any:
    """The tables of a finished run, as the function that made it returned them."""
    run = Path(path)
    manifest = _manifest(run)
    if not manifest.finished:
        raise InputError(f"The run in {run} is not finished. Give the same command again to resume it.")
    if manifest.kind == "estimate":
        from wqjax.estimation.study import Study

        return Study.read(run)
    if manifest.kind in (EXPERIMENT, BENCHMARK):
        from wqjax.experiments.findings import Findings

        return Findings.read(run)
    if manifest.kind == MONITOR:
        from wqjax.forecasting.monitoring.results import MonitorResults

        return MonitorResults.read(run)
    if (results := Results.read(run)).forecasts.empty:
        raise InputError(f"{run} holds no forecasts.csv. If it holds only a model, open it with `wqjax.load`.")
    return results


def predict(
    run: str | Path,
    source: Any,
    *,
    out: str | Path | None = None,
    report: str | Path | None = None,
    overwrite: bool = False,
    static: StaticSource = None,
    model: Any = None,
    **settings: Any,
) -> Any:
    """Apply the model in `run` to `source`: a forecaster gives `Results`, and an estimator of the index a table.

    `out` is a CSV file. A forecaster also takes an HTML file as `report`, and `limits` and `quantiles` as `settings`.
    """
    saved = load(run, model=model)
    estimates = not isinstance(saved, Forecaster)
    if estimates and (report or model or settings or static is not None):
        raise InputError(f"{run} estimates the index, which takes none of the forecasting flags.")
    observations = read_observations(source, beneath=saved.reading)
    limits = settings.get("limits", ())
    inputs = [*observations.reading_log.inputs, static, *(limits if isinstance(limits, list | tuple) else [limits])]
    with writing_outputs(inputs, overwrite, out=out, report=report) as drafts:
        if estimates:
            results = table = saved.predict_table(observations)
        else:
            outlook = saved.outlook(observations, static, settings)
            results = outlook.results()
            table = results.forecasts
        if out:
            write_table(table, drafts["out"])
        if report:
            from wqjax.report.forecasts import write_forecast_report

            recorded = _manifest(_model_folder(Path(run))).provenance
            trained = Provenance.from_dict(recorded) if recorded else saved.end_of_training
            write_forecast_report(results, outlook, observations, trained, drafts["report"])
    return results


def _model_folder(run: Path) -> Path:
    manifest = _manifest(run)
    if manifest.kind in (EXPERIMENT, BENCHMARK):
        return _model_folder(_winner(run))
    if manifest.kind == TRIAL and DESCRIPTION not in manifest.files:
        raise InputError(f"{run} is a trial that left no model. Give the folder of another `trial` in ranking.csv.")
    return run / FIT if manifest.kind == MONITOR else run


def _winner(run: Path) -> Path:
    """The folder of the first seed of an experiment's top row."""
    from wqjax.experiments.shelf import TRIALS

    if "trial" not in (ranking := load_results(run).ranking):
        raise InputError(f"{run} is from a release that kept no models. Run it again with --overwrite.")
    first, *others = (run / TRIALS / name for name in ranking.query("rank == 1")["trial"])
    if others:
        raise InputError(f"{run} has several rankings. Give the folder of a `trial` in its ranking.csv, as in {first}.")
    return first


def _manifest(run: Path) -> Manifest:
    if not (manifest := Manifest.find(run)):
        raise InputError(f"{run} is not a run folder. Give the --out folder of a forecast, backtest or estimate.")
    return manifest
