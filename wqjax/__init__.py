"""Forecasts, early warnings and water quality indices from monitoring files."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the command line starts without JAX or pandas.
_MODULE_OF = {
    "Forecaster": "wqjax.forecasting.forecaster",
    "backtest": "wqjax.jobs.forecasts",
    "demo": "wqjax.jobs.forecasts",
    "forecast": "wqjax.jobs.forecasts",
    "monitor": "wqjax.jobs.monitor",
    "load": "wqjax.jobs.stored",
    "load_results": "wqjax.jobs.stored",
    "predict": "wqjax.jobs.stored",
    "select": "wqjax.jobs.selection",
    "train": "wqjax.jobs.experiments",
    "benchmark": "wqjax.jobs.experiments",
    "IndexEstimator": "wqjax.estimation.estimator",
    "InputError": "wqjax.errors",
    "estimate": "wqjax.jobs.indices",
    "read": "wqjax.reading",
    "score": "wqjax.jobs.indices",
    "simulate": "wqjax.data",
}
_PACKAGES = ("engine", "models", "plots")
__all__ = [*_MODULE_OF, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"wqjax.{name}")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'wqjax' has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
