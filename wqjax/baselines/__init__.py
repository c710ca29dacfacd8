"""Simple forecasters, behind the interface that the networks have."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.features.windows import Examples

NAIVE = ("persistence", "seasonal-naive", "climatology")
LEARNED = ("ridge", "svr", "sklearn-mlp", "random-forest", "xgboost")
BASELINES = NAIVE + LEARNED


class Predictor(Protocol):
    def predict(self, examples: Examples) -> Float[np.ndarray, "example task lead knot"]:
        """Uncalibrated quantiles at `KNOTS`, in the examples' scaled units."""

    def to_dict(self) -> dict[str, Any]:
        """What a saved model keeps of it, as JSON values and arrays."""


@dataclass(frozen=True)
class Fit:
    """`validated` is the model before it had seen the validation rows, and `held_out` its forecasts for them."""

    predictor: Predictor
    validated: Predictor
    held_out: Float[np.ndarray, "row task lead knot"] | None
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    windows_trained: int = 0
