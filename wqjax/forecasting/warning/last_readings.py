"""Each series' last reading, whether or not the series is forecast."""

import numpy as np
import pandas as pd

from wqjax.data import Panel
from wqjax.features import gappy
from wqjax.forecasting.warning.readings import Readings

DAY, QUARTER = np.timedelta64(1, "D"), np.timedelta64(92, "D")


def last_readings(panel: Panel, tasks: int, present: pd.Timestamp) -> pd.DataFrame:
    """With the fields of `Readings`. It is `current` for a day or, up to a quarter, twice the gap before it."""
    latest = gappy.latest_step(panel.mask[..., :tasks])
    station, task = np.nonzero(latest[-1] >= 0)
    last, times = latest[-1, station, task], panel.times.to_numpy()
    before = latest[(last - 1).clip(0), station, task]
    gap = times[last] - times[np.where(before < 0, last, before)]
    columns = {
        "station": np.array(panel.stations)[station],
        "variable": np.array([each.name for each in panel.variables])[task],
        "time": times[last],
        "current": present.to_datetime64() - times[last] <= np.clip(2 * gap, DAY, QUARTER),
    }
    readings = Readings(*(each[last, station, task] for each in Readings.of(panel)))
    return pd.DataFrame(columns | readings._asdict())
