"""The likely GB 3838 class of each station at each lead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data import Variable
from wqjax.forecasting.config import ForecastConfig
from wqjax.forecasting.prediction import Prediction
from wqjax.forecasting.warning.chances import breach_chances
from wqjax.forecasting.warning.limits import Ends, Limit, graded_tasks, in_own_unit, on_tasks
from wqjax.indices.grading import likely_class
from wqjax.indices.samples import listing


def likely_classes(
    predictions: Sequence[Prediction], config: ForecastConfig, variables: Sequence[Variable]
) -> pd.DataFrame:
    """From forecasts of one origin each. A station is graded at the shortest step of its graded indicators."""
    graded = {indicator: variables[task] for indicator, task in graded_tasks(variables, config.water_body).items()}
    names, places = {each.name for each in graded.values()}, pd.DataFrame({"station": pd.array([], "str")})
    for each in sorted(predictions, key=lambda each: each.grid.seconds):
        examples, _, leads, _ = each.knots.shape
        rows = pd.DataFrame(each.places(*np.divmod(np.arange(examples * leads), leads)))
        has_grade = each.reporting[:, [variable.name in names for variable in each.variables]].any(axis=1)
        new = rows[np.repeat(has_grade, leads) & ~rows["station"].isin(places["station"])]
        places = pd.concat([places, new], ignore_index=True)
    unknown = dict.fromkeys(graded, np.zeros(len(places), bool))

    def chance(indicator: str, lower: float | None, upper: float | None) -> Float[np.ndarray, " row"]:
        ends = in_own_unit(graded[indicator], Ends(lower, upper), None)
        limit = Limit(graded[indicator], 1, ends, {}, config.limits_on == "means")
        chances = np.full(len(places), np.nan)
        for each in predictions:
            for task, _ in on_tasks([limit], each.variables):
                example = pd.Index(each.stations)[each.station].get_indexer(pd.Index(places["station"]))
                rows = np.flatnonzero(np.isnan(chances) & (example >= 0))
                lead = (each.grid.index_of(places["time"])[rows] - each.origin[example[rows]] - 1).clip(0)
                within = lead < each.knots.shape[2]
                by_lead = breach_chances(each, task, limit.at(each.stations).taken(each.station)).by_lead
                chances[rows[within]] = by_lead[example[rows[within]], lead[within]]
        unknown[indicator] = unknown[indicator] | np.isnan(chances)
        return chances

    if not set(graded) - {"pH"} or places.empty:
        return pd.DataFrame()
    classes = likely_class(chance, graded, config.water_body).round(4).assign(missing=listing(unknown))
    return places.join(classes).dropna(subset="class")
