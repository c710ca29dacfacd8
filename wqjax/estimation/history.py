"""A station's usual level of each input, from its earlier visits.

The same turbidity means one thing in a stream that is always muddy and another in one that is usually clear.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.estimation.scaling import Scaling
from wqjax.indices.samples import VISIT

HALF_LIFE_VISITS = 8
MIN_EARLIER_VISITS = 3


@dataclass(frozen=True)
class History:
    """The inputs of the visits that a model learned from, indexed by `VISIT`."""

    visits: pd.DataFrame

    def usual(self, inputs: pd.DataFrame) -> Float[np.ndarray, "sample input"]:
        """For each sample, a fading mean in logs of its station's strictly earlier visits; NaN with too few.

        Earlier visits come from `inputs` itself and, where it does not repeat them, from those remembered.
        """
        floors = Scaling.fit(self.visits.to_numpy()).floor
        known = pd.concat([self.visits[~self.visits.index.isin(inputs.index)], inputs])
        logs = pd.DataFrame(np.arcsinh(known.to_numpy() / floors), known.index)
        earlier = logs.groupby(VISIT).mean().groupby("station").shift()
        fading = earlier.groupby("station").ewm(halflife=HALF_LIFE_VISITS, min_periods=MIN_EARLIER_VISITS)
        return np.sinh(fading.mean().droplevel(0).reindex(inputs.index).to_numpy()) * floors

    def to_dict(self) -> dict[str, Any]:
        stations, times = (self.visits.index.get_level_values(name) for name in VISIT)
        return {
            "stations": stations.tolist(),
            "microseconds": times.to_numpy("datetime64[us]").view(np.int64),
            "inputs": self.visits.columns.tolist(),
            "values": self.visits.to_numpy(),
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        keys = [stored["stations"], stored["microseconds"].view("datetime64[us]")]
        return cls(pd.DataFrame(stored["values"], pd.MultiIndex.from_arrays(keys, names=VISIT), stored["inputs"]))
