"""China's surface water classes, GB 3838-2002."""

from typing import Literal

from wqjax.errors import InputError

WaterBody = Literal["river", "lake"]
Limits = dict[str, tuple[float | None, float | None]]

CLASSES = ("I", "II", "III", "IV", "V")
WORSE_THAN_V = "worse than V"
PH_RANGE = (6.0, 9.0)
OXYGEN_MINIMA = (7.5, 6.0, 5.0, 3.0, 2.0)
_COMMON_MAXIMA = {
    "CODMn": (2.0, 4.0, 6.0, 10.0, 15.0),
    "COD": (15.0, 15.0, 20.0, 30.0, 40.0),
    "BOD": (3.0, 3.0, 4.0, 6.0, 10.0),
    "NH3-N": (0.15, 0.5, 1.0, 1.5, 2.0),
}
MAXIMA = {
    "river": {**_COMMON_MAXIMA, "TP": (0.02, 0.1, 0.2, 0.3, 0.4)},
    "lake": {**_COMMON_MAXIMA, "TP": (0.01, 0.025, 0.05, 0.1, 0.2), "TN": (0.2, 0.5, 1.0, 1.5, 2.0)},
}


def class_limits(water_class: str, water_body: WaterBody = "river") -> Limits:
    """The inclusive (lower, upper) limits of a class, by indicator, in mg/L. None is no limit."""
    if water_class not in CLASSES:
        raise InputError(f"GB 3838 has no class {water_class!r}. Use one of {', '.join(CLASSES)}.")
    if water_body not in MAXIMA:
        raise InputError(f"GB 3838 has no limits for a {water_body!r}. Use river or lake.")
    rank = CLASSES.index(water_class)
    maxima = {indicator: (None, limits[rank]) for indicator, limits in MAXIMA[water_body].items()}
    return {"pH": PH_RANGE, "DO": (OXYGEN_MINIMA[rank], None), **maxima}
