"""Quantile XGBoost for each variable, on changes from the last value in units of the series' recent changes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from pydantic import Field, PositiveInt

from wqjax.data.grid import DAY
from wqjax.experiments.peers.series import Cells, Forecaster, Series
from wqjax.features import gappy
from wqjax.features.periods import find_periods
from wqjax.features.timeline import reporting
from wqjax.forecasting.config import USUAL_QUANTILES
from wqjax.settings import Settings
from wqjax.storage.regressors import import_xgboost

MEDIAN_SPANS, CHANGE_SPANS = (3, 6, 12, 30, 120), (6, 30)
FEWEST_LAGS, MOST_LAGS, EARLIER_CYCLES = 12, 50, 3
VALIDATION, PATIENCE, FEWEST_ROWS = 0.15, 20, 20
FIXED = {"objective": "reg:quantileerror", "quantile_alpha": USUAL_QUANTILES, "min_child_weight": 20}


class BoostingSettings(Settings):
    """Validation chooses among `depths`, and up to `rounds`. A variable trains on a sample of at most `rows`."""

    depths: tuple[PositiveInt, ...] = Field((3, 5, 7), min_length=1)
    rounds: PositiveInt = 500
    learning_rate: float = Field(0.08, gt=0)
    rows: PositiveInt = 200_000


@dataclass(frozen=True)
class Design:
    """What is learned about a variable before its trees: its usual change, and its periods in steps."""

    task: int
    usual: float
    periods: list[float]

    def rows(
        self, series: Series, step: Int[np.ndarray, " row"], station: Int[np.ndarray, " row"], lead: np.ndarray
    ) -> tuple[Float[np.ndarray, "row column"], Float[np.ndarray, " row"], Float[np.ndarray, " row"]]:
        """The inputs, and the last value and the scale of the targets. Leads count from 1."""
        values, held = pd.DataFrame(series.values[..., self.task]), series.held[..., self.task]
        last, sizes = held[step, station], values.diff().abs()

        def recent(table: pd.DataFrame, span: int, statistic: Literal["mean", "median"]) -> np.ndarray:
            return table.rolling(span, min_periods=1).agg(statistic).to_numpy()[step, station]

        def before(lag: Any) -> np.ndarray:
            return np.where(lag <= step, held[(step - lag).clip(0), station], np.nan)

        changes = [recent(sizes, span, "mean") for span in CHANGE_SPANS]
        scale = gappy.filled(changes[-1], self.usual) + 0.2 * self.usual
        lags = int(np.clip(2 * DAY // series.step_seconds + 2, FEWEST_LAGS, MOST_LAGS))
        history = [before(lag) - last for lag in range(1, lags)]
        history += [recent(values, span, "median") - last for span in MEDIAN_SPANS]
        for period in self.periods:  # the target's place in earlier cycles, and how far the series moved to get there
            back = [np.round((np.ceil(lead / period) + n) * period).astype(int) for n in range(EARLIER_CYCLES)]
            moves = [before(lag - lead) - before(lag) for lag in back]
            history += [before(back[0] - lead) - last, *moves, gappy.mean(np.stack(moves, axis=-1))]
        time = series.times[step + lead]
        columns = [*(each / scale for each in history + changes), last, scale, lead, time.hour, time.day_of_year]
        return np.stack(columns, axis=1, dtype=np.float32), last, scale


def fit(past: Series, settings: BoostingSettings, seed: int) -> Forecaster:
    fitted = [_fit_variable(past, task, settings, seed) for task in range(past.values.shape[2])]

    def forecast(series: Series, cells: Cells) -> Float[np.ndarray, "row lead 3"]:
        quantiles = np.empty((len(cells.step), series.horizon, len(USUAL_QUANTILES)))
        for design, model in fitted:
            row, lead = np.nonzero(np.broadcast_to((cells.task == design.task)[:, None], quantiles.shape[:2]))
            inputs, last, scale = design.rows(series, cells.step[row], cells.station[row], lead + 1)
            changes = model.predict(inputs) if model and len(row) else 0
            quantiles[row, lead] = last[:, None] + scale[:, None] * changes
        return quantiles

    return forecast


def _fit_variable(past: Series, task: int, settings: BoostingSettings, seed: int) -> tuple[Design, Any]:
    """The model is None where there are too few rows to learn from."""
    values, present = past.values[..., task], ~np.isnan(past.values[..., task])
    usual = pd.DataFrame(values).diff().abs().mean().median()
    design = Design(task, usual if usual > 0 else 1.0, find_periods(values, past.step_seconds))
    random, recent = np.random.default_rng(seed), reporting(present)
    chosen = []
    for lead in range(1, past.horizon + 1):
        found = np.argwhere(recent[:-lead] & present[lead:])
        chosen.append(np.insert(random.permutation(found)[: -(-settings.rows // past.horizon)], 2, lead, axis=1))
    step, station, leads = np.concatenate(chosen).T
    if len(step) < FEWEST_ROWS:
        return design, None
    inputs, last, scale = design.rows(past, step, station, leads)
    changes = (values[step + leads, station] - last) / scale
    split = np.quantile(step, 1 - VALIDATION, method="lower")
    train, held_out = step + leads <= split, step >= split
    if not train.any():
        return design, None

    def trees(**size: Any) -> Any:
        sampling = {"subsample": 0.8, "colsample_bytree": 0.8, "random_state": seed}
        return import_xgboost().XGBRegressor(learning_rate=settings.learning_rate, **FIXED, **sampling, **size)

    validation = {"eval_set": [(inputs[held_out], changes[held_out])], "verbose": False}
    trials = (
        trees(max_depth=depth, n_estimators=settings.rounds, early_stopping_rounds=PATIENCE).fit(
            inputs[train], changes[train], **validation
        )
        for depth in settings.depths
    )
    best = min(trials, key=lambda trial: trial.best_score)
    return design, trees(max_depth=best.max_depth, n_estimators=best.best_iteration + 1).fit(inputs, changes)
