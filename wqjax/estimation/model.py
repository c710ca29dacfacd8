"""An estimator and the variables that it reads: what `wqjax estimate` saves and `wqjax predict` applies."""

import dataclasses
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.data import Variable
from wqjax.errors import InputError
from wqjax.estimation.estimator import IndexEstimator
from wqjax.estimation.history import History
from wqjax.estimation.predictors import CALENDAR, read_predictors
from wqjax.indices import doe
from wqjax.indices.bands import label
from wqjax.indices.samples import Samples, listing
from wqjax.reading import read_observations
from wqjax.storage.models import read_model, save_model_alone, write_model
from wqjax.storage.regressors import regressor_from_dict, regressor_to_dict

log = logging.getLogger("wqjax")

KIND = "index-model"
QUANTILES = (0.1, 0.5, 0.9)


@dataclass(frozen=True)
class IndexModel:
    """A `classifier` names the class in place of the regressor. A `history` lets both see usual levels."""

    variables: tuple[Variable, ...]
    regressor: Any
    classifier: Any = None
    history: History | None = None
    reading: dict[str, Any] = dataclasses.field(default_factory=dict)

    def predict_table(self, source: Any) -> pd.DataFrame:
        """The estimated index and class of each sample in files, a DataFrame or `Observations`."""
        samples = Samples(read_observations(source, beneath=self.reading))
        inputs = read_predictors(samples, self.variables)
        gaps = inputs.isna().reset_index(drop=True)
        measured = [name for name in inputs if name not in CALENDAR] or list(inputs)
        absent = [name for name in inputs if gaps[name].all()]
        takes_any_subset = isinstance(self.regressor, IndexEstimator) and self.classifier is None
        if absent and (not takes_any_subset or set(measured) <= set(absent)):
            raise InputError(
                f"The data lacks the model's inputs {', '.join(map(str, absent))}. Add those columns, or run "
                "`wqjax estimate` again with the --inputs that you have."
            )
        if absent:
            log.warning("Estimating without %s, which the data lacks.", ", ".join(map(str, absent)))
        usual = self.history.usual(inputs) if self.history else None
        if usual is not None:
            gaps["earlier samples"] = np.isnan(usual).all(axis=1)
        estimates = self.estimate(inputs.to_numpy(), usual, withheld=bool(absent))
        empty = gaps[measured].all(axis=1)
        if empty.any():
            log.warning("%d samples have none of the model's inputs and get no estimate.", empty.sum())
        missing = listing(gaps)
        return pd.concat([samples.keys, estimates.mask(empty), missing.rename("missing")], axis=1)

    def estimate(
        self,
        inputs: Float[np.ndarray, "sample input"],
        usual: Float[np.ndarray, "sample input"] | None,
        withheld: bool = False,
    ) -> pd.DataFrame:
        intervals, parts, chances = {}, {}, None
        if isinstance(self.regressor, IndexEstimator):
            found = self.regressor.estimate(inputs, usual, levels=QUANTILES, withheld=withheld)
            index, classes, chances = found.value, found.classes, found.probabilities
            intervals = {f"q{level}": column for level, column in zip(QUANTILES, found.quantiles.T, strict=True)}
            parts = dict(zip(doe.SUB_INDICES, found.sub_indices.T, strict=True))
        else:
            index = self.regressor.predict(side_by_side(inputs, usual)).clip(0, 100)
            classes = doe.classify(index)
        if self.classifier is not None:
            chances = np.zeros((len(inputs), len(doe.CLASSES)))
            chances[:, self.classifier.classes_] = self.classifier.predict_proba(side_by_side(inputs, usual))
            classes = chances.argmax(axis=1)
        by_class = {} if chances is None else {f"p_{name}": chances[:, i] for i, name in enumerate(doe.CLASSES)}
        return pd.DataFrame({"index": index, "class": label(classes, doe.CLASSES), **intervals, **by_class, **parts})

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write a folder that `wqjax.load` and `wqjax predict` open."""
        save_model_alone(Path(path), "estimate", KIND, self._to_dict(), overwrite)

    def write(self, run: Path) -> None:
        write_model(run, KIND, self._to_dict())

    @classmethod
    def load(cls, run: Path) -> Self:
        """The model in a folder that `wqjax estimate` or `save` wrote."""
        return read_model(run, KIND, cls._from_dict)

    def _to_dict(self) -> dict[str, Any]:
        own = isinstance(self.regressor, IndexEstimator)
        return {
            "variables": [dataclasses.asdict(variable) for variable in self.variables],
            "estimator": self.regressor.to_dict() if own else None,
            "regressor": None if own else regressor_to_dict(self.regressor),
            "classifier": None if self.classifier is None else regressor_to_dict(self.classifier),
            "history": self.history.to_dict() if self.history else None,
            "reading": self.reading,
        }

    @classmethod
    def _from_dict(cls, stored: dict[str, Any]) -> Self:
        own = stored["estimator"]
        return cls(
            tuple(Variable(**fields) for fields in stored["variables"]),
            IndexEstimator.from_dict(own) if own else regressor_from_dict(stored["regressor"]),
            stored["classifier"] and regressor_from_dict(stored["classifier"]),
            stored["history"] and History.from_dict(stored["history"]),
            stored.get("reading", {}),
        )


def side_by_side(
    inputs: Float[np.ndarray, "sample input"], usual: Float[np.ndarray, "sample input"] | None
) -> Float[np.ndarray, "sample feature"]:
    """For models that take one table."""
    return inputs if usual is None else np.hstack([inputs, usual])
