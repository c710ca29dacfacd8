"""Chooses among settings on time-ordered folds of the training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wqjax.experiments.bench import Bench
from wqjax.experiments.config import TrialConfig
from wqjax.experiments.period import Period
from wqjax.forecasting.backtesting import time_before_last


def best_on_folds(bench: Bench, period: Period, configs: Sequence[TrialConfig], folds: int) -> int:
    """The number of the config with the least mean log RMSE over growing folds, which all end before the test."""
    past = period.past
    cuts = [time_before_last(past, share) for share in np.arange(folds, 0, -1) / (folds + 1)]
    # Tuning is training, so no extreme reading may decide it.
    unusable = period.fold(configs[0]).dataset.panel.suspects.query("treatment != 'kept'")
    readings, extremes = (pd.MultiIndex.from_frame(each[["station", "time", "variable"]]) for each in (past, unusable))
    usable = replace(period, key=f"{period.key} usable before {period.test_from}", table=past[~readings.isin(extremes)])
    errors = np.zeros(len(configs))
    for cut, end in zip(cuts, [*cuts[1:], period.test_from], strict=True):
        scores = (outcome.scores for _, outcome in bench.run(usable.ending(end, cut), configs))
        errors += [np.log(each["rmse"].clip(1e-30)).mean() if len(each) else np.inf for each in scores]
    return int(errors.argmin())
