"""What a fitted network listens to."""

import numpy as np
import pandas as pd

from wqjax.features.training_set import TrainingSet
from wqjax.forecasting.ensemble import Ensemble
from wqjax.forecasting.model import Model
from wqjax.forecasting.objective import GateWeights

MOST_ROWS = 1_024


def gate_weights(model: Model, training: TrainingSet) -> pd.DataFrame:
    """Each variable's mean weight on each source, over a sample of training windows; empty without gates."""
    ensemble = model.predictor
    if not isinstance(ensemble, Ensemble) or ensemble.architecture.sharing not in ("gate", "gated-hidden"):
        return pd.DataFrame()
    rows = np.arange(len(training.time))[:: len(training.time) // MOST_ROWS + 1]
    weights = ensemble.mean_of(GateWeights(ensemble.framing), training.examples, rows).mean(axis=0)
    names = [variable.name for variable in model.encoder.variables[: model.encoder.tasks]]
    sources = names if ensemble.architecture.sharing == "gate" else ["own", "shared"]
    index = pd.MultiIndex.from_product([names, sources], names=["variable", "source"])
    return pd.DataFrame({"weight": weights.ravel().astype(float)}, index).reset_index()
