"""How close estimates of the index and its class come."""

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from sklearn import metrics

from wqjax.indices import doe


def summarise(estimates: pd.DataFrame) -> dict[str, float]:
    """The scores of one model's `HeldOutEstimates.estimates`."""
    observed = estimates["observed"]
    scores: dict[str, float] = {"samples": len(estimates)}
    if "index" in estimates:
        scores |= index_errors(observed.to_numpy(), estimates["index"].to_numpy())
    if "q0.1" in estimates:
        scores["coverage_80"] = observed.between(estimates["q0.1"], estimates["q0.9"]).mean()
    return scores | class_errors(*class_positions(estimates))


def class_positions(estimates: pd.DataFrame) -> tuple[Int[np.ndarray, " sample"], Int[np.ndarray, " sample"]]:
    return estimates["observed_class"].cat.codes.to_numpy(), estimates["class"].cat.codes.to_numpy()


def index_errors(observed: Float[np.ndarray, " sample"], estimated: Float[np.ndarray, " sample"]) -> dict[str, float]:
    squared = metrics.mean_squared_error(observed, estimated)
    return {
        "MAE": metrics.mean_absolute_error(observed, estimated),
        "MSE": squared,
        "RMSE": squared**0.5,
        "R2": metrics.r2_score(observed, estimated) if np.ptp(observed) else np.nan,
    }


def class_errors(observed: Int[np.ndarray, " sample"], estimated: Int[np.ndarray, " sample"]) -> dict[str, float]:
    """The macro-F1 is over the classes that were observed or estimated."""
    return {
        "accuracy": np.mean(observed == estimated),
        "macro_F1": by_class(observed, estimated)["F1"].mean(),
    }


def by_class(observed: Int[np.ndarray, " sample"], estimated: Int[np.ndarray, " sample"]) -> pd.DataFrame:
    """A row for each observed class: its precision, recall and F1, and its row of the confusion matrix."""
    labels = range(len(doe.CLASSES))
    scores = metrics.precision_recall_fscore_support(observed, estimated, labels=labels, zero_division=np.nan)
    confusion = metrics.confusion_matrix(observed, estimated, labels=labels)
    return pd.DataFrame(
        {
            "class": doe.CLASSES,
            **dict(zip(["precision", "recall", "F1", "samples"], scores, strict=True)),
            **{f"as_{name}": column for name, column in zip(doe.CLASSES, confusion.T, strict=True)},
        }
    )
