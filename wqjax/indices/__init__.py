"""Water quality indices, and the models that estimate them."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that the formulas need neither scikit-learn nor JAX.
_MODULE_OF = {
    "IndexEstimator": "estimation.estimator",
    "Objective": "objectives",
    "estimate": "estimation.study",
    "likely_class": "grading",
    "load_estimator": "estimation.model",
    "score": "scoring",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
