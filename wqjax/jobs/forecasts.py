"""Forecasting and backtesting."""

import logging
from pathlib import Path
from typing import Any

from wqjax.data import simulate
from wqjax.errors import InputError
from wqjax.forecasting.backtesting import USUAL_TEST_SHARE, Fold, parse_time, run_backtest, time_before_last
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.forecaster import ConfigSource, StaticSource, fit_model, station_facts
from wqjax.forecasting.model import Model, Problem
from wqjax.forecasting.outlook import look_ahead
from wqjax.forecasting.results import Results
from wqjax.forecasting.store import load_model, save_model
from wqjax.jobs.folder import REPORT, Folder, Job, Writer, as_started, describe_run
from wqjax.reading import read_observations
from wqjax.storage.files import write_table
from wqjax.storage.outputs import writing_outputs
from wqjax.text import time_text

log = logging.getLogger("wqjax")

DEMO_DATA = "simulated.csv"
DEMO_SETTINGS = {"horizon": 4, "limits": ["DO>=6", "NH3-N<=0.5"], "inputs": {"past": ["flow"]}}


def forecast(
    source: Any,
    config: ConfigSource = None,
    *,
    out: Folder = None,
    overwrite: bool = False,
    static: StaticSource = None,
    start_from: Folder = None,
    **settings: Any,
) -> Results:
    """Train on `source` and forecast past its end. `start_from` is a saved model to fine-tune."""
    start = load_model(Path(start_from))[0] if start_from else None
    chosen = ForecastConfig.resolve(start.config if start else None, config, settings)
    if start and out and Path(out).resolve() == Path(str(start_from)).resolve():
        raise InputError(f"{out} holds the model to start from. Give another --out, so that it is not lost.")
    if start:
        _require_same_inputs(start, chosen)
    observations = read_observations(source)
    table, inputs = observations.table, [*observations.reading_log.files, config, static, chosen.inputs.static]
    facts = start.static if start and static is None else station_facts(chosen, static)
    data = [table, facts.reset_index(), *([start.history] if start else [])]
    job = Job(out, overwrite, describe_run("forecast", chosen, data), inputs)
    chosen = as_started(chosen, job.started_with())
    problem = Problem.of(table, facts, chosen, start.encoder if start else None)

    def work(checkpoints: Path | None) -> tuple[Results, Writer]:
        model = fit_model(chosen, problem, checkpoints, start)
        latest, results = look_ahead(model, problem.dataset)

        def write(folder: Path) -> None:
            from wqjax.report.forecasts import write_forecast_report

            save_model(model, latest, folder)
            write_forecast_report(results, model, problem.dataset, folder / REPORT)

        return results, write

    return job.carry_out(Results, work)


def backtest(
    source: Any,
    config: ConfigSource = None,
    *,
    test_from: Any = None,
    stride: int = 1,
    refit_every: int | None = None,
    out: Folder = None,
    overwrite: bool = False,
    static: StaticSource = None,
    **settings: Any,
) -> Results:
    """Fit on rows before `test_from`, by default the last fifth, and forecast from every `stride`-th step after."""
    chosen = ForecastConfig.resolve(config, settings)
    if stride < 1 or (refit_every is not None and refit_every < 1):
        raise InputError("stride and refit_every count steps, so they must be at least 1.")
    observations = read_observations(source)
    table, facts = observations.table, station_facts(chosen, static)
    cut = time_before_last(table, USUAL_TEST_SHARE) if test_from is None else parse_time(test_from)
    protocol = {"test_from": cut.isoformat(), "stride": stride, "refit_every": refit_every}
    inputs = [*observations.reading_log.files, config, static, chosen.inputs.static]
    job = Job(out, overwrite, describe_run("backtest", chosen, [table, facts.reset_index()], **protocol), inputs)
    chosen = as_started(chosen, job.started_with())
    first = Fold.of(table, facts, chosen, cut, stride)
    if late := sorted(set(table["variable"].unique()) - set(table["variable"][table["time"] < cut].unique())):
        log.info("Left out, with no reading before %s: %s", time_text(cut), ", ".join(late))
    log.info("Testing from %s, at %d origins.", time_text(cut), len(first.origins))

    def work(checkpoints: Path | None) -> tuple[Results, Writer]:
        model, fold, results = run_backtest(table, chosen, first, stride, refit_every, checkpoints)

        def write(folder: Path) -> None:
            from wqjax.report.forecasts import write_backtest_report

            save_model(model, model.predict(fold.dataset, fold.origins[:1]), folder)
            write_backtest_report(results, model, fold.dataset, folder / REPORT)

        return results, write

    return job.carry_out(Results, work)


def demo(out: Folder = None, *, overwrite: bool = False) -> Results:
    """The main job on a simulated river network. With `out`, the simulated data is written there too."""
    log.info("This demo runs on a SIMULATED river network.")
    table = simulate()
    with writing_outputs((), overwrite, out=out and Path(out) / DEMO_DATA) as drafts:
        if out:
            write_table(table, drafts["out"])
            drafts.check()
        return forecast(table, DEMO_SETTINGS, out=out, overwrite=overwrite)


def _require_same_inputs(saved: Model, wanted: ForecastConfig) -> None:
    for key in ("model", "horizon", "step", "targets", "inputs", "network"):
        inferred = {"horizon": saved.encoder.horizon, "step": saved.encoder.grid.step}.get(key)
        if getattr(wanted, key) not in (getattr(saved.config, key), inferred):
            raise InputError(f"Fine-tuning keeps the saved model's {key}. Leave that setting out, or fit a new model.")
