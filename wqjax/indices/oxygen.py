"""The solubility of oxygen in water, after Benson and Krause."""

from typing import Any

import numpy as np
from jaxtyping import Float

# The equation is fitted from 0 °C; rivers under ice read a little lower.
TEMPERATURE_RANGE = (-2.0, 40.0)
SALINITY_RANGE = (0.0, 40.0)
PRESSURE_RANGE = (0.5, 1.1)


def solubility(temperature: Any, salinity: Any = 0.0, pressure: float = 1.0) -> Float[np.ndarray, "..."]:
    """Oxygen at saturation in mg/L, from °C, practical salinity and atmospheres. NaN outside their ranges."""
    celsius, salinity = _within(temperature, TEMPERATURE_RANGE), _within(salinity, SALINITY_RANGE)
    atmospheres, kelvin = _within(pressure, PRESSURE_RANGE), celsius + 273.15
    fresh = np.polyval([-8.621949e11, 1.2438e10, -6.642308e7, 1.575701e5, -139.34411], 1 / kelvin)
    salting_out = salinity * np.polyval([2140.7, -10.754, 0.017674], 1 / kelvin)
    vapour = np.exp(np.polyval([-216961, -3840.70, 11.8571], 1 / kelvin))
    virial = np.polyval([6.436e-8, -1.426e-5, 0.000975], celsius)
    altitude = (atmospheres - vapour) * (1 - virial * atmospheres) / ((1 - vapour) * (1 - virial))
    return np.exp(fresh - salting_out) * altitude


def _within(values: Any, ends: tuple[float, float]) -> Float[np.ndarray, "..."]:
    values = np.asarray(values, np.float64)
    return np.where((values >= ends[0]) & (values <= ends[1]), values, np.nan)
