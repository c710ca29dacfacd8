"""What a `<` or `>` reading tells about the width of an interval."""

import numpy as np
from jaxtyping import Bool, Float


def past_bounds(
    ratios: Float[np.ndarray, "*cell"], hidden: Bool[np.ndarray, "*cell"], tail: float
) -> Float[np.ndarray, "*cell"]:
    """`ratios` are errors over the distance from the median to the knot that should have `tail` beyond it.

    A `hidden` reading lies past its bound. Leaving it out would narrow the interval, so it counts at the median of a
    logistic tail past that bound. It is NaN where the forecast lay past the bound too, since it then tells nothing.
    """
    steepness, at_bounds, ratios = np.log(1 / tail - 1), ratios[hidden], ratios.copy()
    likely = np.logaddexp(0, np.log(2) + steepness * np.nan_to_num(at_bounds)) / steepness
    ratios[hidden] = np.where(at_bounds > 0, likely, np.nan)
    return ratios
