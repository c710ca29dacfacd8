"""The monitor's model: kept while it serves, and fitted again when it does not."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from wqjax.data import Observations
from wqjax.data.provenance import Provenance
from wqjax.errors import InputError
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.forecaster import (
    OUTPUT_SETTINGS,
    Forecaster,
    StaticSource,
    prepare_fit,
    station_facts,
)
from wqjax.forecasting.monitoring import refits
from wqjax.forecasting.outlook import Outlook
from wqjax.forecasting.store import save_models
from wqjax.jobs.folder import FIT, Job, Writer, as_started, describe_run
from wqjax.storage.manifest import Manifest
from wqjax.storage.routine_folder import RoutineFolder
from wqjax.storage.tables import Tables
from wqjax.text import time_text

log = logging.getLogger("wqjax")


@dataclass(frozen=True, eq=False)
class ModelKeeper:
    """Keeps the model, in a run folder of its own, fit for today's data. `table` also has any index to forecast."""

    folder: RoutineFolder
    observations: Observations
    table: pd.DataFrame
    config: ForecastConfig
    static: StaticSource
    inputs: list[Any]

    @property
    def path(self) -> Path:
        return self.folder.path / FIT

    @cached_property
    def facts(self) -> pd.DataFrame:
        return station_facts(self.config, self.static)

    @cached_property
    def wanted(self) -> Manifest:
        """Limits and quantiles may change without a new fit, so they do not tell one fit from another."""
        fitting = ForecastConfig.resolve(self.config.model_dump(exclude_unset=True, exclude=OUTPUT_SETTINGS))
        data = [self.table, self.facts.reset_index()]
        return describe_run("forecast", fitting, data, Provenance.of(self.observations))

    def fitted(self) -> Manifest:
        manifest = Manifest.find(self.path)
        assert manifest
        return manifest

    def outlook(self, forecasts: pd.DataFrame, refit_every: int | str | None) -> Outlook:
        """Always from the saved model, even a new one, so that a repeat has the same numbers."""
        found = Manifest.find(self.path)
        if found and "fit" not in found.settings:
            raise InputError(f"{self.path} holds a run that is not the monitor's. Move it, or choose another --out.")
        if needed := self._need(found):
            self._fit(needed)
            return self._from_saved()
        fit, outlook = self.fitted().settings["fit"], self._from_saved()
        trained_until = pd.Timestamp(fit["trained_until"])
        due = (
            refits.new_needs(self.table, self.config, fit["needs"])
            or refits.staleness(outlook, trained_until, refit_every)
            or refits.drift(outlook, forecasts, trained_until)
        )
        if not due:
            log.info("Keeping the model that was trained to %s.", time_text(trained_until))
            return outlook
        try:
            self._fit(due)
        except InputError as refusal:  # this week's warnings matter more than a fresh model
            log.warning("Keeping the old model, though %s. A new one cannot be fitted: %s", due, refusal)
            return outlook
        return self._from_saved()

    def _need(self, found: Manifest | None) -> str | None:
        """Why the saved model cannot serve at all."""
        if found is None:
            return "there was no model yet"
        if not found.finished:
            return str(found.settings["fit"]["reason"])
        if found.lost(self.path) or found.edited(self.path):
            return "the saved model was damaged"
        difference = found.difference(replace(self.wanted, data_fingerprint=found.data_fingerprint))
        return difference and f"the saved model was {difference}"

    def _from_saved(self) -> Outlook:
        saved = Forecaster.load(self.path, model=self.config.model)
        outputs = {key: getattr(self.config, key) for key in OUTPUT_SETTINGS}
        return saved.outlook(self.observations, self.static, outputs)

    def _fit(self, reason: str) -> None:
        job = Job(self.path, True, self.wanted, self.inputs)
        started = {key: value for key, value in job.started_with().items() if key not in OUTPUT_SETTINGS}
        fit = prepare_fit(self.observations, self.facts, as_started(self.config, started), ())
        log.info("Fitting a model, because %s.", reason)
        about = {
            "reason": reason,
            "trained_until": fit.present.isoformat(),
            "steps": fit.steps,
            "needs": refits.needs_of(self.table, self.config),
        }

        def work(checkpoints: Path | None) -> tuple[Tables, Writer]:
            outlook, reading = fit(checkpoints), self.observations.reading_log.lasting
            return Tables(), partial(save_models, outlook.models, outlook.predictions, reading)

        self.folder.claim(())
        replace(job, wanted=replace(self.wanted, settings=self.wanted.settings | {"fit": about})).carry_out(
            Tables, work
        )
