"""What a run of values measures, from its name and from what the table says beside it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.data.observations import COLUMNS
from wqjax.data.reading_log import ReadingLog
from wqjax.data.vocabulary import find_indicator, find_unit, folded, in_fraction, in_unit, interpret, words
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import MAX_COLUMNS, Sheet
from wqjax.reading.formats import DEFINITIONS
from wqjax.reading.instructions import Instructions

# The roles whose cells say what a row's value measures.
DETAILS = ("variable", "unit", "indicator", "definition", "fraction", "form", "statistic", "detail")
# USGS columns, such as p00300, 04_00300 and 149_00300_00003: sensor, parameter and statistic.
_USGS_COLUMN = re.compile(r"(?:x_|p|(?P<sensor>\d+)_(?!0000))?(?P<code>\d{5})(?:_(?P<statistic>(?!cd$)\w+(?<!_cd)))?")
_USGS_LEGEND = re.compile(r"#\s+(?:(\d+)\s+|[pP])?(\d{5})\s+(?:(\d{5})\s+)?(?:-\s+)?(\D.*)")
_USGS_PARAMETERS: dict[str, list[str]] = DEFINITIONS["usgs_parameters"]


@dataclass(frozen=True)
class Series:
    """A variable in one unit. Those with one `quantity` are the same variable, in any file."""

    name: str
    quantity: str
    indicator: str
    unit: str


def is_tidy(sheet: Sheet) -> bool:
    """Whether this is wqjax's own table, whose names, indicators and replicates are already settled."""
    return set(COLUMNS) <= set(sheet.cells)


class Namer:
    """Describes the series of one sheet."""

    def __init__(self, sheet: Sheet, instructions: Instructions, reading_log: ReadingLog) -> None:
        self.sheet, self.instructions, self.reading_log = sheet, instructions, reading_log
        self.is_tidy = is_tidy(sheet)
        self.legend: dict[tuple[str, ...], str] = {}
        for found in filter(None, (_USGS_LEGEND.match(",".join(row)) for row in sheet.preamble)):
            for sensor in (found[1] or "", ""):
                self.legend[sensor, found[2], found[3] or ""] = found[4].strip()

    def spelled_out(self, name: str) -> str:
        """What a USGS code stands for. Any other name is itself."""
        if not (usgs := _USGS_COLUMN.fullmatch(folded(name))):
            return name
        return self.legend.get(usgs.groups("")) or _USGS_PARAMETERS.get(usgs["code"], [name])[0]

    def describe(self, name: str, unit: str = "") -> Series:
        unit = unit or self.sheet.units.get(name, "")
        unit = self.instructions.units.get(unit, unit)
        if not (usgs := _USGS_COLUMN.fullmatch(folded(name))):
            meaning = interpret(name, unit)
            return Series(name, meaning.quantity, meaning.indicator, meaning.unit)
        description = self.spelled_out(name)
        # The sensor's position may follow the unit.
        stated = next((part for part in description.split(",")[1:] if find_unit(part)), "")
        measured, fixed = _USGS_PARAMETERS.get(usgs["code"], (description, stated))
        meaning = interpret(measured, unit or fixed)
        return Series(name, f"{usgs['code']} {usgs['statistic'] or ''}", meaning.indicator, meaning.unit)

    def describe_rows(
        self, column: str, details: list[tuple[str, pd.Categorical]]
    ) -> tuple[list[Series], Int[np.ndarray, " #row"]]:
        """The series in a column of values, and each row's among them. `details` are columns with their roles."""
        which, kinds = np.zeros(1, np.int64), [dict.fromkeys(DETAILS, "")]
        for role, cells in details:
            texts = cells.categories.tolist()
            which, pairs = pd.factorize(which * len(texts) + cells.codes)
            if len(pairs) > MAX_COLUMNS:
                raise InputError(
                    f"{self.sheet.place} has over {MAX_COLUMNS:,} different variables and units, the limit. "
                    "Check --variable-column, or remove the variables that you do not need."
                )
            parents = [(kinds[pair // len(texts)], texts[pair % len(texts)]) for pair in pairs]
            kinds = [kind | {role: ", ".join(filter(None, (kind[role], text)))} for kind, text in parents]
        roles = {role for role, _ in details}
        series = [self._describe_kind(kind if "variable" in roles else kind | {"variable": column}) for kind in kinds]
        if "unit" in roles:
            self.reading_log.units_in_cells |= {each.name for each in series}
        return series, which.astype(np.int32)

    def _describe_kind(self, kind: dict[str, str]) -> Series:
        variable, unit = kind["variable"], kind["unit"]
        if self.is_tidy or not variable:
            return self._as_told(Series(variable, variable, kind["indicator"], unit), kind)
        series = self.describe(variable, self._with_form(unit, kind))
        if (description := self.spelled_out(variable)) != variable:
            self.reading_log.descriptions[variable] = description
        if kind["definition"] and (defined := interpret(kind["definition"], self._with_form(unit, kind))).indicator:
            series = replace(series, indicator=defined.indicator, unit=defined.unit)
        indicator, is_apart = in_fraction(series.indicator, kind["fraction"])
        is_apart &= not set(words(kind["fraction"])) <= set(words(variable))
        suffix = "".join(
            f", {each}" for each in (kind["fraction"] * is_apart, kind["statistic"], kind["detail"]) if each
        )
        quantity = " ".join([series.quantity, *words(suffix)])
        return self._as_told(Series(variable + suffix, quantity, indicator, series.unit), kind)

    def _with_form(self, unit: str, kind: dict[str, str]) -> str:
        unit = self.instructions.units.get(unit, unit)
        return f"{unit} {kind['form']}" if kind["form"] and unit and " as " not in unit else unit

    def _as_told(self, series: Series, kind: dict[str, str]) -> Series:
        if not (told := self.instructions.about(series.name, kind["variable"])):
            return series
        if told.indicator is None:
            described = self.describe(kind["variable"], self._with_form(told.unit or series.unit, kind))
            indicator, unit = series.indicator or described.indicator, described.unit
        else:
            indicator, unit = told.indicator, told.unit or series.unit
        indicator, unit = in_unit(indicator, unit)
        return replace(series, indicator=indicator if find_indicator(indicator) else "", unit=unit)
