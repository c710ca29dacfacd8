"""The likely GB 3838 class of water whose indicators are forecast with uncertainty."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd
from jaxtyping import Float

from wqjax.errors import InputError
from wqjax.indices.gb3838 import CLASSES, GRADES, WaterBody, class_limits, graded_indicators

# (indicator, lower, upper) -> each row's chance of falling outside those limits, which are in mg/L or None.
BreachProbability = Callable[[str, float | None, float | None], Float[np.ndarray, " row"]]


def likely_class(
    breach_probability: BreachProbability, indicators: Collection[str | None], water_body: WaterBody = "river"
) -> pd.DataFrame:
    """Grade each row on those of `indicators` that set the class, skipping any whose chance is NaN there.

    Water meets a class when every indicator does, and their errors are taken as independent, so the chances
    multiply. Pollutants tend to rise together, which makes this lean towards the worse class.

    Returns:
        `class`, its `probability`, the `deciding` indicator (the one most likely to miss the class above)
        and each class's chance, `p_I` to `p_worse_than_V`. All are empty for a row without any forecast.
    """
    graded = [name for name in graded_indicators(water_body) if name in indicators]
    if not set(graded) - {"pH"}:
        choices = ", ".join(name for name in graded_indicators(water_body) if name != "pH")
        raise InputError(f"A GB 3838 class needs a forecast of at least one of {choices}.")
    limits = [class_limits(water_class, water_body) for water_class in CLASSES]
    breach = np.array([[breach_probability(name, *each[name]) for name in graded] for each in limits], float)
    unknown = np.isnan(breach).all(axis=(0, 1))
    breach = np.minimum.accumulate(np.nan_to_num(breach).clip(0, 1), axis=0)
    chances = np.diff((1 - breach).prod(axis=1), axis=0, prepend=0, append=1).T
    rows, likeliest = np.arange(len(chances)), chances.argmax(axis=1)
    deciding = np.array(graded)[breach[likeliest - 1, :, rows].argmax(axis=1)]
    table = pd.DataFrame(
        {
            "class": np.array(GRADES)[likeliest],
            "probability": chances[rows, likeliest],
            "deciding": np.where(likeliest > 0, deciding, ""),
            **{f"p_{name.replace(' ', '_')}": column for name, column in zip(GRADES, chances.T, strict=True)},
        }
    )
    table.loc[unknown] = np.nan
    return table
