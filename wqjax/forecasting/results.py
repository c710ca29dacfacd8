"""The tables that a forecast or backtest gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wqjax.forecasting.encoding import Dataset
from wqjax.forecasting.model import Model
from wqjax.storage.tables import Tables

# Tables whose rows are about one model, and so name its `time_step` where there are several.
BY_STEP: tuple[str, ...] = ("validation", "history", "gates", "importance", "metrics", "intervals", "reliability")
BY_STEP += ("warning_scores", "horizon_scores", "onset_scores", "leaders")


@dataclass(frozen=True, eq=False)
class Results(Tables):
    """docs/forecasting.md describes each table. Those that do not apply are empty."""

    forecasts: pd.DataFrame
    validation: pd.DataFrame
    history: pd.DataFrame
    suspects: pd.DataFrame
    data_coverage: pd.DataFrame
    gates: pd.DataFrame
    importance: pd.DataFrame
    leaders: pd.DataFrame = field(default_factory=pd.DataFrame)
    cycles: pd.DataFrame = field(default_factory=pd.DataFrame)
    left_out: pd.DataFrame = field(default_factory=pd.DataFrame)
    risks: pd.DataFrame = field(default_factory=pd.DataFrame)
    station_limits: pd.DataFrame = field(default_factory=pd.DataFrame)
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics_by_lead: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics_by_station: pd.DataFrame = field(default_factory=pd.DataFrame)
    metrics_by_group: pd.DataFrame = field(default_factory=pd.DataFrame)
    intervals: pd.DataFrame = field(default_factory=pd.DataFrame)
    warning_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    horizon_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    onset_scores: pd.DataFrame = field(default_factory=pd.DataFrame)
    reliability: pd.DataFrame = field(default_factory=pd.DataFrame)

    @classmethod
    def of(cls, forecasts: pd.DataFrame, model: Model, dataset: Dataset, **others: pd.DataFrame) -> "Results":
        of_model = {name: getattr(model, name) for name in ("validation", "history", "gates", "importance")}
        if lags := model.encoder.lags:
            names, step = model.encoder.names, model.encoder.grid.seconds
            of_model |= {"leaders": lags.leaders(names), "cycles": lags.cycles(names, step)}
        return cls(
            forecasts, suspects=dataset.panel.suspects, data_coverage=data_coverage(dataset), **of_model | others
        )

    @classmethod
    def joined(cls, parts: Sequence["Results"], steps: Sequence[str]) -> "Results":
        """The results of each time step's model, together."""
        tables = {}
        for name in cls.files():
            found = {step: table for step, part in zip(steps, parts, strict=True) if len(table := getattr(part, name))}
            labelled = len(parts) > 1 and name.startswith(BY_STEP)
            filled = [table.assign(time_step=step) if labelled else table for step, table in found.items()]
            tables[name] = pd.concat(filled, ignore_index=True) if filled else getattr(parts[0], name)
        # A covariate serves the models of all steps.
        tables["suspects"] = tables["suspects"].drop_duplicates(ignore_index=True)
        tables["data_coverage"] = tables["data_coverage"].drop_duplicates(["station", "variable"], ignore_index=True)
        return cls(**tables | {"forecasts": without_unused_bounds(tables["forecasts"])})


def without_unused_bounds(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Forecasts of data without non-detects have no columns for them."""
    unused = forecasts["reporting_limit"].isna().all()
    return forecasts.drop(columns=["censored", "reporting_limit"]) if unused else forecasts


def data_coverage(dataset: Dataset) -> pd.DataFrame:
    """Each series' sound readings: their span, their number, and the share of the span's steps that have one."""
    panel = dataset.panel
    sound = panel.mask
    steps = sound.sum(axis=0)
    station, variable = np.nonzero(steps)
    first, last = sound.argmax(axis=0), len(sound) - 1 - sound[::-1].argmax(axis=0)
    columns = {
        "station": np.array(panel.stations)[station],
        "variable": np.array([each.name for each in panel.variables])[variable],
        "first_reading": panel.times[first[station, variable]],
        "last_reading": panel.times[last[station, variable]],
        "steps": steps[station, variable],
        "share": (steps / (last - first + 1))[station, variable].round(4),
        "censored": (sound & (panel.censored != 0)).sum(axis=0)[station, variable],
    }
    return pd.DataFrame(columns)
