"""China's surface water classes, GB 3838-2002."""

from typing import Literal

import numpy as np
from jaxtyping import Float, Int

from wqjax.errors import InputError

WaterBody = Literal["river", "lake"]
Limits = dict[str, tuple[float | None, float | None]]

CLASSES = ("I", "II", "III", "IV", "V")
WORSE_THAN_V = "worse than V"
GRADES = (*CLASSES, WORSE_THAN_V)
CLASS_I_SATURATION = 90.0
PH_RANGE = (6.0, 9.0)
OXYGEN_MINIMA = (7.5, 6.0, 5.0, 3.0, 2.0)
_COMMON_MAXIMA = {
    "CODMn": (2.0, 4.0, 6.0, 10.0, 15.0),
    "COD": (15.0, 15.0, 20.0, 30.0, 40.0),
    "BOD": (3.0, 3.0, 4.0, 6.0, 10.0),
    "NH3-N": (0.15, 0.5, 1.0, 1.5, 2.0),
}
# The rest of table 1, which laboratories mostly report as below detection.
TOXICANTS = {
    "Cu": (0.01, 1.0, 1.0, 1.0, 1.0),
    "Zn": (0.05, 1.0, 1.0, 2.0, 2.0),
    "fluoride": (1.0, 1.0, 1.0, 1.5, 1.5),
    "Se": (0.01, 0.01, 0.01, 0.02, 0.02),
    "As": (0.05, 0.05, 0.05, 0.1, 0.1),
    "Hg": (0.00005, 0.00005, 0.0001, 0.001, 0.001),
    "Cd": (0.001, 0.005, 0.005, 0.005, 0.01),
    "Cr-VI": (0.01, 0.05, 0.05, 0.05, 0.1),
    "Pb": (0.01, 0.01, 0.05, 0.05, 0.1),
    "cyanide": (0.005, 0.05, 0.2, 0.2, 0.2),
    "phenols": (0.002, 0.002, 0.005, 0.01, 0.1),
    "petroleum": (0.05, 0.05, 0.05, 0.5, 1.0),
    "surfactants": (0.2, 0.2, 0.2, 0.3, 0.3),
    "sulphide": (0.05, 0.1, 0.2, 0.5, 1.0),
}
# The standard counts them in a litre, and wqjax in 100 mL.
_FAECAL_COLIFORMS = {"faecal-coliforms": (20.0, 200.0, 1_000.0, 2_000.0, 4_000.0)}
MAXIMA = {
    "river": {**_COMMON_MAXIMA, "TP": (0.02, 0.1, 0.2, 0.3, 0.4), **TOXICANTS, **_FAECAL_COLIFORMS},
    "lake": {
        **_COMMON_MAXIMA,
        "TP": (0.01, 0.025, 0.05, 0.1, 0.2),
        "TN": (0.2, 0.5, 1.0, 1.5, 2.0),
        **TOXICANTS,
        **_FAECAL_COLIFORMS,
    },
}


def class_limits(water_class: str, water_body: WaterBody = "river") -> Limits:
    """The inclusive (lower, upper) limits of a class, by indicator, in its usual unit. None is no limit."""
    if water_class not in CLASSES:
        raise InputError(f"GB 3838 has no class {water_class!r}. Use one of {', '.join(CLASSES)}.")
    if water_body not in MAXIMA:
        raise InputError(f"GB 3838 has no limits for a {water_body!r}. Use river or lake.")
    rank = CLASSES.index(water_class)
    maxima = {indicator: (None, limits[rank]) for indicator, limits in MAXIMA[water_body].items()}
    return {"pH": PH_RANGE, "DO": (OXYGEN_MINIMA[rank], None), **maxima}


def graded_indicators(water_body: WaterBody = "river", with_tn: bool = False) -> list[str]:
    """The indicators that set the class. National assessment reports total nitrogen and coliforms apart."""
    if with_tn and water_body == "river":
        raise InputError("GB 3838 has no total nitrogen limit for rivers. Add --water-body lake.")
    apart = {*_FAECAL_COLIFORMS, *([] if with_tn else ["TN"])}
    return [name for name in class_limits("I", water_body) if name not in apart]


def grade(
    indicator: str, values: Float[np.ndarray, " sample"], water_body: WaterBody = "river"
) -> Int[np.ndarray, " sample"]:
    """The best class whose limits each value meets, as a position in `GRADES`. NaN gives -1."""
    missed = np.zeros(len(values), int)
    for water_class in CLASSES:
        lower, upper = class_limits(water_class, water_body)[indicator]
        missed += (values < (lower or -np.inf)) | (values > (upper or np.inf))
    return np.where(np.isnan(values), -1, missed)
