"""Finds sensor faults. A value is judged by itself and by what came before it, never by what came after."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int8

from wqjax.data.panel import Panel, Variable
from wqjax.data.units import SENTINELS

REASONS = ("", "missing-value code", "outside the physical range", "far beyond the earlier values")
NO_DATA_CODES = np.array([code for code in SENTINELS if code <= -999], np.float32)
# These are possible readings of flow, bacteria or redox, so they count only far beyond the earlier values.
OVERFLOW_CODES = np.array([999, 999.9, 999.99, 9999.9, 9999.99, *(c for c in SENTINELS if c > -999)], np.float32)
OVERFLOW_RATIO = 3.0
# A fault is both many times the highest level reached so far and many standard deviations out in logs,
# so that spills, storms and bacteria counts, which swing widely by nature, are kept.
FAULT_RATIO = 300.0
FAULT_DEVIATIONS = 6.0
MIN_EARLIER_VALUES = 8
# Faults found in one pass stop hiding others in the next. A level that outlasts the passes is the new normal.
PASSES = 3


def find_faults(panel: Panel) -> Int8[np.ndarray, "time station variable"]:
    """For each cell, the position in `REASONS` of why it is a fault; 0 for sound values and gaps."""
    faults = np.zeros(panel.values.shape, np.int8)
    for column, variable in enumerate(panel.variables):
        faults[..., column] = _faults_of(np.ascontiguousarray(panel.values[..., column]), variable)
    return faults


def list_suspects(panel: Panel, faults: Int8[np.ndarray, "time station variable"] | None = None) -> pd.DataFrame:
    faults = find_faults(panel) if faults is None else faults
    station, time, variable = np.nonzero(faults.swapaxes(0, 1))
    return pd.DataFrame(
        {
            "station": np.array(panel.stations)[station],
            "time": panel.times[time],
            "variable": np.array([each.name for each in panel.variables])[variable],
            "value": panel.values[time, station, variable],
            "reason": np.array(REASONS)[faults[time, station, variable]],
        }
    )


def _faults_of(values: Float[np.ndarray, "time station"], variable: Variable) -> Int8[np.ndarray, "time station"]:
    faults = np.zeros(values.shape, np.int8)
    lower = -np.inf if variable.lower is None else variable.lower
    upper = np.inf if variable.upper is None else variable.upper
    faults[(values < lower) | (values > upper) | np.isinf(values)] = 2
    faults[np.isin(values, NO_DATA_CODES)] = 1
    faults[_far_beyond(np.where(faults == 0, np.abs(values), np.nan), np.isin(values, OVERFLOW_CODES))] = 3
    return faults


def _far_beyond(
    sizes: Float[np.ndarray, "time station"], overflow: Bool[np.ndarray, "time station"]
) -> Bool[np.ndarray, "time station"]:
    """Readings far above the sound ones before them in their series."""
    logs = np.log(np.where(sizes > 0, sizes, np.nan), dtype=np.float64)
    found = np.zeros(sizes.shape, bool)
    for _ in range(PASSES):
        sound = ~np.isnan(logs) & ~found
        count, total, squares = (_before(np.where(sound, logs**power, 0)) for power in (0, 1, 2))
        mean = total / np.maximum(count, 1)
        deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
        high = mean + 2 * deviation
        wild = (logs > high + np.log(FAULT_RATIO)) & (logs > mean + FAULT_DEVIATIONS * deviation)
        wild |= overflow & (logs > high + np.log(OVERFLOW_RATIO))
        new = wild & sound & (count >= MIN_EARLIER_VALUES)
        if not new.any():
            break
        found |= new
    return found


def _before(terms: Float[np.ndarray, "time station"]) -> Float[np.ndarray, "time station"]:
    return np.concatenate([np.zeros_like(terms[:1]), np.cumsum(terms[:-1], axis=0)])
