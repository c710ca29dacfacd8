"""Conversion between units, and between the chemical forms that a concentration is reported as."""

from functools import cache
from typing import Any

import numpy as np
from jaxtyping import Float64

from wqjax.data.vocabulary import find_indicator, find_unit, split_form
from wqjax.errors import InputError

# For values without a unit that do not fit the usual one. It converts to no other.
UNKNOWN_UNIT = "unknown"
# What loggers and databases write in place of a reading.
SENTINELS = (
    -999_999,
    -99_999,
    -9_999.99,
    -9_999.9,
    -9_999,
    -999.99,
    -999.9,
    -999,
    -99.99,
    -99.9,
    -99,
    9_999,
    99_999,
    999_999,
    999_999_999_999,
)


def convert(
    values: Any, from_unit: str | None, to_unit: str | None, indicator: str | None = None
) -> Float64[np.ndarray, "..."]:
    """`values` in `to_unit`. A unit may name a chemical form, as in `mg/L as NH4`.

    A missing unit stands for the indicator's usual one or, without an indicator, for the other unit.
    """
    values = np.asarray(values, np.float64)
    entry = find_indicator(indicator)
    (source, source_form), (target, target_form) = split_form(from_unit or ""), split_form(to_unit or "")
    source = source or (entry.unit if entry else target)
    target = target or (entry.unit if entry else source)
    refusal = InputError(
        f"Cannot convert {indicator or 'values'} from {from_unit or source} "
        f"to {to_unit or target or 'no unit'}. Give its real unit with --unit VARIABLE=UNIT."
    )
    forms = entry.forms if entry else {}
    own_form = next(iter(forms), "")
    source_form, target_form = source_form or own_form, target_form or own_form
    if source_form != target_form and not {source_form, target_form} <= set(forms):
        raise refusal
    if source.casefold() != target.casefold():
        old, new = find_unit(source), find_unit(target)
        if old is None or new is None or old.kind != new.kind:
            raise refusal
        if ("mol" in source) != ("mol" in target) and source_form not in forms:
            raise refusal
        quantity = _registry().Quantity(values, old.for_pint)
        molar_mass = _registry().Quantity(forms.get(source_form, np.nan), "g/mol")
        values = np.asarray(quantity.to(new.for_pint, "chemistry", mw=molar_mass).magnitude)
    if source_form != target_form and "mol" not in target:
        values = values * (forms[target_form] / forms[source_form])
    if (source, source_form) == (target, target_form):
        return values
    # Pint's factors are a rounding off, which would move 150 µg/L across a class limit of 0.15 mg/L.
    return significant(values, 12)


def significant(values: Float64[np.ndarray, "..."], digits: int) -> Float64[np.ndarray, "..."]:
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.abs(values))), 0, 22)
    return np.round(values * scale) / scale


def convert_readings(
    values: Float64[np.ndarray, " n"], from_unit: str | None, to_unit: str | None, indicator: str | None
) -> Float64[np.ndarray, " n"]:
    """As `convert`, but codes such as -9999 stay as they are, so that cleaning still knows them."""
    return np.where(np.isin(values, SENTINELS), values, convert(values, from_unit, to_unit, indicator))


@cache
def _registry() -> Any:
    import pint  # slow to load, and most files never need it

    return pint.UnitRegistry()
