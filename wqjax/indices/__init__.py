"""Water quality indices, and the models that estimate them."""

from pathlib import Path
from typing import TYPE_CHECKING

from wqjax.indices.grading import likely_class
from wqjax.indices.objectives import Objective
from wqjax.indices.scoring import score

if TYPE_CHECKING:
    from wqjax.indices.estimation.model import IndexModel

__all__ = ["Objective", "likely_class", "load_estimator", "score"]


def load_estimator(path: str | Path) -> "IndexModel":
    """The model in a folder that `wqjax estimate` or `IndexModel.save` wrote."""
    from wqjax.indices.estimation.model import read_model  # the formulas need neither scikit-learn nor JAX

    return read_model(Path(path))
