"""Forecasting and backtesting."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from wqjax.data import simulate
from wqjax.data.provenance import Provenance
from wqjax.data.simulation import with_places
from wqjax.errors import InputError
from wqjax.forecasting.backtesting import (
    USUAL_TEST_SHARE,
    Schedule,
    first_folds,
    parse_time,
    run_backtest,
    time_before_last,
)
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.forecaster import ConfigSource, StaticSource, prepare_fit, station_facts
from wqjax.forecasting.model import Model, targets_of
from wqjax.forecasting.results import Results
from wqjax.forecasting.store import load_models, save_models
from wqjax.forecasting.warning.limits import limits_for, with_limited_index
from wqjax.jobs.folder import REPORT, Folder, Job, Writer, as_started, describe_run
from wqjax.reading import read_observations
from wqjax.storage.files import write_table
from wqjax.storage.outputs import writing_outputs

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
    module = ForecastConfig.resolve(config, settings).model_dump(exclude_unset=True).get("model")
    fitted, reading = load_models(Path(start_from), module) if start_from else ([], {})
    earlier = [model for model, _ in fitted]
    start = earlier[0] if earlier else None
    chosen = ForecastConfig.resolve(start.config if start else None, config, settings)
    if start and out and Path(out).resolve() == Path(str(start_from)).resolve():
        raise InputError(f"{out} holds the model to start from. Give another --out, so that it is not lost.")
    if start:
        _require_same_inputs(start, chosen)
    observations = read_observations(source, beneath=reading)
    table, inputs = observations.table, [*observations.reading_log.inputs, config, static, *chosen.inputs.files]
    facts = start.static if start and static is None else station_facts(chosen, static)
    data = [table, facts.reset_index(), *(each.history for each in earlier)]
    trained = Provenance.of(observations)
    job = Job(out, overwrite, describe_run("forecast", chosen, data, trained), inputs)
    chosen = as_started(chosen, job.started_with())
    fit = prepare_fit(observations, facts, chosen, earlier)

    def work(checkpoints: Path | None) -> tuple[Results, Writer]:
        outlook = fit(checkpoints)
        results = outlook.results()

        def write(folder: Path) -> None:
            from wqjax.report.forecasts import write_forecast_report

            save_models(outlook.models, outlook.predictions, observations.reading_log.lasting, folder)
            write_forecast_report(results, outlook, observations, trained, folder / REPORT)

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
    schedule = Schedule.resolve({"stride": stride, "refit_every": refit_every})
    observations = read_observations(source)
    table, facts = observations.table, station_facts(chosen, static)
    cut = time_before_last(table, USUAL_TEST_SHARE) if test_from is None else parse_time(test_from)
    protocol = {"test_from": cut.isoformat(), **schedule.model_dump()}
    inputs = [*observations.reading_log.inputs, config, static, *chosen.inputs.files]
    trained = Provenance.of(observations, before=cut)
    wanted = describe_run("backtest", chosen, [table, facts.reset_index()], trained, **protocol)
    job = Job(out, overwrite, wanted, inputs)
    chosen = as_started(chosen, job.started_with())
    table, chosen = with_limited_index(observations, chosen)
    folds = first_folds(table, facts, chosen, None if test_from is None else cut, schedule.stride)
    limits = limits_for(chosen, targets_of([fold.problem for fold in folds]))

    def work(checkpoints: Path | None) -> tuple[Results, Writer]:
        parts, results = run_backtest(folds, limits, schedule, checkpoints)

        def write(folder: Path) -> None:
            from wqjax.report.backtests import write_backtest_report

            models = [replace(part.model, config=chosen) for part in parts]
            latest = [model.predict(fold.dataset, fold.origins[:1]) for model, fold in zip(models, folds, strict=True)]
            save_models(models, latest, observations.reading_log.lasting, folder)
            write_backtest_report(results, parts, observations, trained, folder / REPORT)

        return results, write

    return job.carry_out(Results, work)


def demo(out: Folder = None, *, overwrite: bool = False) -> Results:
    """The main job on a simulated river network. With `out`, the simulated data is written there too."""
    log.info("This demo runs on a SIMULATED river network.")
    table = with_places(simulate())
    with writing_outputs((), overwrite, out=out and Path(out) / DEMO_DATA) as drafts:
        if out:
            write_table(table, drafts["out"])
            drafts.check()
        observations = read_observations(table)
        observations.reading_log.files[:] = ["SIMULATED data"]
        return forecast(observations, DEMO_SETTINGS, out=out, overwrite=overwrite)


def _require_same_inputs(saved: Model, wanted: ForecastConfig) -> None:
    for key in ("model", "horizon", "step", "targets", "inputs", "network"):
        inferred = {"horizon": saved.encoder.horizon, "step": saved.encoder.grid.step}.get(key)
        if getattr(wanted, key) not in (getattr(saved.config, key), inferred):
            raise InputError(f"Fine-tuning keeps the saved model's {key}. Leave that setting out, or fit a new model.")
