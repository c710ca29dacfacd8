"""What is learned about each variable's size and shape, from training rows alone."""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float

from wqjax.features import gappy

Method = Literal["local", "minmax", "standard", "none"]

MOST_CELLS = 1_000_000
# A variable is skewed when its upper tail is this many times as long as its lower one.
SKEW_RATIO = 2.5
# In medians. It is lower for a variable whose usual readings span more than this ratio, as bacteria counts do.
KNEE, WIDE_SWING = 4.0, 20.0


@dataclass(frozen=True)
class Scaling:
    """What is known of each series before its windows are read.

    Attributes:
        knee: A skewed variable is modelled as `asinh(x / knee)`: linear near zero, a logarithm far above. 0 for others.
        centre, spread: Its usual level and range, after that transform.
        change: The usual size of a change from one reading to the next.
    """

    knee: Float[np.ndarray, " series"]
    centre: Float[np.ndarray, " series"]
    spread: Float[np.ndarray, " series"]
    change: Float[np.ndarray, " series"]

    @classmethod
    def fit(cls, values: Float[np.ndarray, "time station series"], method: Method) -> "Scaling":
        time, stations, series = values.shape
        every = max(1, time * stations // MOST_CELLS) if method == "local" else 1
        rows = [_describe(values[:, ::every, column], values[..., column], method) for column in range(series)]
        return cls(*np.array(rows, np.float32).T)

    def transform(self, values: Float[np.ndarray, "*cell series"]) -> Float[np.ndarray, "*cell series"]:
        transformed = values.copy()
        for column in np.flatnonzero(self.knee):
            transformed[..., column] = np.arcsinh(values[..., column] / self.knee[column])
        return transformed

    def restore(self, values: Float[np.ndarray, "example task *rest"]) -> Float[np.ndarray, "example task *rest"]:
        restored = values.copy()
        for task in np.flatnonzero(self.knee[: values.shape[1]]):
            restored[:, task] = self.knee[task] * np.sinh(values[:, task].clip(-30, 30))
        return restored

    def slope(self, values: Float[np.ndarray, "example task"]) -> Float[np.ndarray, "example task"]:
        """How much more a transformed unit stands for at `values` than near zero."""
        return np.cosh(np.where(self.knee[: values.shape[1]] > 0, values, 0))

    def to_dict(self) -> dict[str, list[float]]:
        return {name: column.tolist() for name, column in asdict(self).items()}

    @classmethod
    def from_dict(cls, content: dict[str, list[float]]) -> "Scaling":
        return cls(**{name: np.array(column, np.float32) for name, column in content.items()})


def _describe(
    sample: Float[np.ndarray, "time some"], whole: Float[np.ndarray, "time station"], method: Method
) -> tuple[float, float, float, float]:
    by_station = (whole if np.isnan(sample).all() else sample).T
    readings = by_station[~np.isnan(by_station)].astype(np.float64)
    if not len(readings) or method == "none":
        return 0, 0, 1, 1
    if method == "minmax":
        return 0, readings.min(), np.ptp(readings) or 1, 1
    if method == "standard":
        return 0, readings.mean(), readings.std() or 1, 1

    low, middle, high = np.quantile(readings, [0.02, 0.5, 0.98])
    skewed = low >= 0 and middle > 0 and high - middle > SKEW_RATIO * (middle - low) > 0
    knee = 0
    if skewed:
        swing = np.divide(*np.quantile(readings[readings > 0], [0.9, 0.1]))
        knee = KNEE * middle * min(1, WIDE_SWING / swing)
    readings = np.arcsinh(readings / knee) if skewed else readings
    centre = np.median(readings)
    floor = 1e-4 * abs(centre) or 1e-4  # for a variable that never changes
    same_station = np.diff(np.nonzero(~np.isnan(by_station))[0]) == 0
    changes = np.abs(np.diff(readings))[same_station]
    return knee, centre, _usual(np.abs(readings - centre)) or floor, _usual(changes) or floor


def _usual(sizes: Float[np.ndarray, " n"]) -> float:
    """The mean, with the largest sizes capped so that a few wild readings do not set it."""
    if not sizes.any():
        return 0
    return float(np.minimum(sizes, gappy.quantiles(sizes[sizes > 0], 0.98)[0]).mean())
