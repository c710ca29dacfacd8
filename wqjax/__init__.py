"""Forecasts, early warnings and water quality indices from monitoring files."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command line starts without JAX or pandas.
_MODULE_OF = {
    "Forecaster": "wqjax.forecasting.forecaster",
    "backtest": "wqjax.jobs",
    "demo": "wqjax.jobs",
    "forecast": "wqjax.jobs",
    "load": "wqjax.jobs",
    "predict": "wqjax.jobs",
    "select": "wqjax.jobs",
    "train": "wqjax.jobs",
    "IndexEstimator": "wqjax.indices.estimation.estimator",
    "InputError": "wqjax.errors",
    "estimate": "wqjax.indices.estimation.study",
    "read": "wqjax.data",
    "score": "wqjax.indices",
    "simulate": "wqjax.data",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'wqjax' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
