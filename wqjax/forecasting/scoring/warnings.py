"""Scores of warnings: at each lead, at any time in the horizon, and of onsets alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data import Panel
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.warning.chances import breach_chances
from wqjax.forecasting.warning.doubts import ALARM, CLOSE_CALL
from wqjax.forecasting.warning.limits import Limit, on_tasks
from wqjax.forecasting.warning.readings import Readings, any_breach

SOURCES = ("model", "persistence", "climatology")
LIMIT = ["variable", "tier"]
BAND_EDGES = (0.02, 0.1, CLOSE_CALL, ALARM, 0.75, 0.9)


def warning_cells(prediction: Prediction, observed: Readings, limits: Sequence[Limit], past: Panel) -> pd.DataFrame:
    """Each breach or not, and its chance by the model, by persistence and by the station's rate in the `past`.

    A cell's `span` is a step, or an origin's whole horizon. That of a horizon counts only the steps with a reading.
    """
    tables, horizon = [], prediction.knots.shape[2]
    station = pd.Index(past.stations).get_indexer(pd.Index(prediction.stations))[prediction.station]
    for task, limit in on_tasks(limits, prediction.variables):
        allowed = limit.at(prediction.stations).taken(prediction.station)
        breach = allowed.breaches(observed.of_task(task))
        chances = breach_chances(prediction, task, allowed, counted=~np.isnan(breach))
        in_breach = allowed.breaches(prediction.recent.of_task(task).latest())[:, 0] == 1
        earlier = limit.at(past.stations).breaches(Readings(*(each[..., task].T for each in Readings.of(past))))
        ahead = _breach_within(earlier, horizon)
        by_state = [_rates(np.where(earlier == state, ahead, np.nan))[station] for state in (1, 0)]
        spans = {
            "step": (breach, chances.by_lead, _rates(earlier)[station]),
            "horizon": (any_breach(breach)[:, None], chances.at_any_lead[:, None], np.where(in_breach, *by_state)),
        }
        for span, (outcome, chance, rate) in spans.items():
            example, lead = np.nonzero(prediction.reporting[:, task, None] & ~np.isnan(outcome))
            columns = {"variable": limit.variable.name, "tier": limit.tier, "span": span}
            sources = dict(zip(SOURCES, (chance[example, lead], 1.0 * in_breach[example], rate[example]), strict=True))
            tables.append(pd.DataFrame({**columns, "breach": outcome[example, lead] == 1, **sources}))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def warning_tables(cells: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A backtest's tables, by name, from the `warning_cells` of any number of folds."""
    if cells.empty:
        return {}
    horizons = cells[cells["span"] == "horizon"]
    known = cells.dropna(subset="model")
    bands = known.groupby([*LIMIT, "span", np.digitize(known["model"], BAND_EDGES)])
    reliability = bands.agg(n=("breach", "size"), stated=("model", "mean"), seen=("breach", "mean"))
    return {
        "warning_scores": score_warnings(cells[cells["span"] == "step"]),
        "horizon_scores": score_warnings(horizons),
        "onset_scores": score_warnings(horizons[horizons["persistence"] == 0]),
        "reliability": reliability.droplevel(-1).reset_index(),
    }


def score_warnings(cells: pd.DataFrame) -> pd.DataFrame:
    """For each variable and tier, the columns among `SOURCES` as chances of the column `breach`.

    Where the model's chance is unknown it raises no alarm, and no source's Brier score counts that cell.
    """
    cells = cells.assign(scored=cells["model"].notna())
    long = cells.melt([*LIMIT, "breach", "scored"], [each for each in SOURCES if each in cells], "source", "chance")
    breach, chance, scored = long["breach"], long["chance"], long["scored"]
    alarm = chance >= ALARM
    counts = {
        "hits": alarm & breach,
        "misses": ~alarm & breach,
        "false_alarms": alarm & ~breach,
        "too_close": ~alarm & breach & (chance >= CLOSE_CALL),
        "unknown": chance.isna(),
    }
    terms = long.assign(brier=((chance - breach) ** 2).where(scored), tested=breach & scored, **counts)
    table = terms.groupby([*LIMIT, "source"], sort=False).agg(
        n=("breach", "size"),
        breaches=("breach", "sum"),
        stated=("chance", "mean"),
        brier=("brier", "mean"),
        **{name: (name, "sum") for name in (*counts, "tested")},
    )
    # With no breach to miss, never warning would score perfectly.
    table["brier"] = table["brier"].where(table.pop("tested") > 0)
    return table.reset_index().sort_values(LIMIT, kind="stable", ignore_index=True)


def _breach_within(breaches: Float[np.ndarray, "station step"], horizon: int) -> Float[np.ndarray, "station step"]:
    """Whether any of the `horizon` steps after each had a breach; NaN where they have no reading, or are too few."""
    return pd.DataFrame(breaches.T).rolling(horizon, min_periods=1).max().shift(-horizon).to_numpy().T


def _rates(breaches: Float[np.ndarray, "station step"]) -> Float[np.ndarray, " station+1"]:
    """Each station's share of breaches, leaning on that of all. The last is for a station with no past."""
    counts, readings = (np.append(each.sum(axis=1), 0) for each in (breaches == 1, ~np.isnan(breaches)))
    return np.asarray((counts + counts.sum() / max(readings.sum(), 1)) / (readings + 1))
