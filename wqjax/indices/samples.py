"""Observations regrouped by sample, and each indicator in the unit that a formula expects."""

import logging
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int8

from wqjax.data import Observations, Variable, convert, describe_variables, find_variable
from wqjax.data.quality import screened
from wqjax.data.vocabulary import DISSOLVED, INDICATORS
from wqjax.errors import InputError

log = logging.getLogger("wqjax")

VISIT = ["station", "time"]
NonDetects = Literal["limit", "half", "zero"]
SHARE_OF_LIMIT = {"limit": 1.0, "half": 0.5, "zero": 0.0}


class Reading(NamedTuple):
    """One quantity in every sample. `censored` is -1 at a `<` bound and 1 at a `>` bound.

    `values` is NaN where there is none, and where the file has an `impossible` one.
    """

    values: Float[np.ndarray, " sample"]
    censored: Int8[np.ndarray, " sample"]
    impossible: Bool[np.ndarray, " sample"]

    @classmethod
    def empty(cls, samples: int) -> "Reading":
        return cls(np.full(samples, np.nan), np.zeros(samples, np.int8), np.zeros(samples, bool))

    @property
    def absent(self) -> Bool[np.ndarray, " sample"]:
        return np.isnan(self.values)

    def counted(self, non_detects: NonDetects) -> Float[np.ndarray, " sample"]:
        return np.where(self.censored < 0, self.values * SHARE_OF_LIMIT[non_detects], self.values)

    def otherwise(self, other: "Reading") -> "Reading":
        """This reading, with its gaps filled from `other`."""
        values, censored = (np.where(self.absent, *pair) for pair in zip(other[:2], self[:2], strict=True))
        return Reading(values, censored, (self.impossible | other.impossible) & np.isnan(values))


def reading_for(use: Mapping[str, str] | None) -> dict[str, Any]:
    """What the reader needs to know of `use`: a column said to be saturation is not oxygen in some odd unit."""
    return {"variables": {use["DO-sat"]: {"indicator": "DO-sat"}}} if use and "DO-sat" in use else {}


class Samples:
    """`keys` has the station and time of each sample. Replicates are samples of their own, or else, where
    nothing says which belong together, one sample that holds their means.

    `use` says which column holds an indicator, where its name does not.
    """

    def __init__(self, observations: Observations, use: Mapping[str, str] | None = None) -> None:
        table = observations.table
        parts = [table["station"], table["time"], observations.replicate]
        self._sample = table.groupby(parts, observed=True, sort=False).ngroup().to_numpy()
        firsts = np.flatnonzero(~pd.Series(self._sample).duplicated())
        self.keys = table[VISIT].iloc[firsts].astype({"station": str}).reset_index(drop=True)
        self.variables = describe_variables(table)
        self._rows = table.groupby("variable", observed=True).indices
        self._values = table["value"].to_numpy(np.float64)
        self._signs = np.select([table["censored"] == "<", table["censored"] == ">"], [-1, 1]).astype(np.int8)
        self._chosen = {indicator: self._choose(indicator, name) for indicator, name in (use or {}).items()}

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, name: str) -> Variable:
        return self._chosen.get(name) or self.variables[find_variable(self.variables, name)]

    def holding(self, indicator: str) -> list[Variable]:
        """The columns that hold an indicator, fullest first."""
        if indicator in self._chosen:
            return [self._chosen[indicator]]
        taken = {variable.name for variable in self._chosen.values()}
        found = [each for each in self.variables if each.indicator == indicator and each.name not in taken]
        return sorted(found, key=lambda variable: -len(self._rows[variable.name]))

    def read(self, variable: Variable, unit: str | None) -> Reading:
        """A column in `unit`; without one, in its indicator's usual unit."""
        rows, reading = self._rows[variable.name], Reading.empty(len(self))
        samples, (given, faults) = self._sample[rows], screened(self._values[rows], variable)
        try:
            same = variable.unit == unit
            values = given if same else convert(given, variable.unit, unit, variable.indicator)
        except InputError as error:
            raise InputError(f"Column {variable.name!r}: {error}") from None
        impossible = faults > 0
        cells = pd.DataFrame({"value": values, "sign": self._signs[rows]}, samples)[~impossible]
        if cells.index.has_duplicates:
            cells = pooled(cells, [cells.index])
        reading.values[cells.index], reading.censored[cells.index] = cells["value"], cells["sign"]
        reading.impossible[samples[impossible]] = True
        reading.impossible[cells.index] = False
        return reading

    def measure(self, indicator: str) -> Reading:
        """An indicator in its usual unit, from the fullest column that has it for each sample."""
        reading, usual = Reading.empty(len(self)), INDICATORS[indicator.removesuffix(DISSOLVED)].unit
        for variable in self.holding(indicator):
            column = self.read(variable, None)
            if (reading.absent & ~column.absent).any() and (variable.unit or "") != usual:
                how = f"converted from {variable.unit} to" if variable.unit else "has no unit and is taken as"
                log.info("%s: column %r %s %s.", indicator, variable.name, how, usual)
            if (~reading.absent & ~column.absent).any():
                log.info("%s: column %r only fills the gaps of a fuller one.", indicator, variable.name)
            reading = reading.otherwise(column)
        return reading

    def _choose(self, indicator: str, name: str) -> Variable:
        if indicator not in INDICATORS:
            raise InputError(f"--use: {indicator!r} is not an indicator. Choose from {', '.join(INDICATORS)}.")
        variable = self.variables[find_variable(self.variables, name)]
        labels = {"variable": variable.name, "indicator": indicator, "unit": variable.unit or ""}
        return describe_variables(pd.DataFrame({"value": self._values[self._rows[variable.name]], **labels}))[0]


def pooled(cells: pd.DataFrame, groups: list[Any]) -> pd.DataFrame:
    """The mean `value` of each group, with its `sign`. A bound that agrees with the measurements adds nothing."""
    sign, value = cells["sign"], cells["value"]
    measured = value.where(sign == 0).groupby(groups).transform("mean")
    telling = value.where((sign == 0) | ~(sign * (measured - value) >= 0))
    signs = sign.where(telling.notna()).groupby(groups)
    # The mean is over a bound if any of its terms is, and under one only if all are.
    return pd.DataFrame({"value": telling.groupby(groups).mean(), "sign": signs.max().fillna(0).astype(np.int8)})


def listing(flags: Mapping[str, Bool[np.ndarray, " sample"]] | pd.DataFrame, separator: str = "; ") -> pd.Series:
    """For each sample, the texts whose flag is raised. Each distinct combination is joined only once."""
    table = pd.DataFrame(flags)
    combination = table.groupby(list(table), sort=False).ngroup()
    distinct = table[~combination.duplicated()].to_numpy()
    texts = pd.array([separator.join(table.columns[raised]) for raised in distinct], dtype="str")
    return pd.Series(texts.take(combination.to_numpy()))
