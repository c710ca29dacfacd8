"""The chance of breaking a limit, at each lead and at any time in the horizon."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.warning.doubts import supported
from wqjax.forecasting.warning.limits import Limit, on_tasks
from wqjax.forecasting.warning.paths import chance_of_any
from wqjax.forecasting.warning.readings import Range
from wqjax.models.heads import MEDIAN

DECIMALS = 4


class Chances(NamedTuple):
    """NaN where unknown: the series is not forecast, has no limit, is in doubt, or has bounds that hide the limit."""

    by_lead: Float[np.ndarray, "example lead"]
    at_any_lead: Float[np.ndarray, " example"]


def breach_chances(
    prediction: Prediction, task: int, allowed: Range, counted: Bool[np.ndarray, "example lead"] | None = None
) -> Chances:
    """`allowed` has each example's limit. With `counted`, a breach at any lead means at any of those."""
    below, above = prediction.chances_beyond(task, allowed)
    counted = np.ones(below.shape, bool) if counted is None else counted
    any_lead = chance_of_any(below * counted, above * counted, prediction.dependence_of(task))
    chances = np.column_stack([(below + above).clip(max=1), any_lead])
    if prediction.past is not None:
        chances = prediction.past.corrected(chances, prediction.knots[:, task, :, MEDIAN], task, allowed, counted)
    singles = chances[:, :-1] * counted
    chances[:, -1] = chances[:, -1].clip(singles.max(axis=1), singles.sum(axis=1))

    known, recent = prediction.reporting[:, task] & allowed.applies, prediction.recent.of_task(task)
    for end, physical in zip((allowed.lower, allowed.upper), prediction.variables[task].bounds, strict=True):
        known &= (end == physical) | ~recent.hide(end)
    chances = np.where(known[:, None], chances.clip(0, 1).round(DECIMALS), np.nan)
    chances = supported(chances, prediction.doubts[:, task])
    return Chances(chances[:, :-1], chances[:, -1])


def chance_columns(
    prediction: Prediction, limits: Sequence[Limit]
) -> dict[str, Float[np.ndarray, "example task lead"]]:
    """`p_breach` for the first tier of each variable's limit, then `p_breach_2` and so on."""
    columns = {tier: np.full(prediction.knots.shape[:-1], np.nan) for tier in sorted({each.tier for each in limits})}
    for task, limit in on_tasks(limits, prediction.variables):
        allowed = limit.at(prediction.stations).taken(prediction.station)
        columns[limit.tier][:, task] = breach_chances(prediction, task, allowed).by_lead
    return {"p_breach" + f"_{tier}" * (tier > 1): column for tier, column in columns.items()}
