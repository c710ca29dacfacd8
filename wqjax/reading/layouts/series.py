"""What a run of values measures, from its name and from what the table says beside it."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.data.observations import COLUMNS
from wqjax.data.reading_log import ReadingLog
from wqjax.data.vocabulary import FRACTIONS, find_indicator, folded, interpret, words
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import MAX_COLUMNS, Sheet

# USGS columns, such as p00300, 04_00300 and 149_00300_00003: sensor, parameter and statistic.
_USGS_COLUMN = re.compile(r"(?:x_|p|\d+_(?!0000))?(?P<code>\d{5})(?:_(?P<statistic>\w+))?")
_USGS_LEGEND = re.compile(r"#\s+(?:\d+\s+|[pP])?(\d{5})\s+(?:(\d{5})\s+)?(?:-\s+)?(\D.*)")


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

    def __init__(self, sheet: Sheet, reading_log: ReadingLog) -> None:
        self.sheet, self.reading_log, self.is_tidy = sheet, reading_log, is_tidy(sheet)
        lines = (_USGS_LEGEND.match(",".join(row)) for row in sheet.preamble)
        self.legend = {(found[1], found[2] or ""): found[3].strip() for found in lines if found}

    def describe(self, name: str, unit: str = "") -> Series:
        unit = unit or self.sheet.units.get(name, "")
        if not (usgs := _USGS_COLUMN.fullmatch(folded(name))):
            meaning = interpret(name, unit)
            return Series(name, meaning.quantity, meaning.indicator, meaning.unit)
        code, statistic = usgs["code"], usgs["statistic"] or ""
        if description := self.legend.get((code, statistic), ""):
            self.reading_log.descriptions[name] = description
        meaning = interpret(description or name, unit, code)
        return Series(name, f"{code} {statistic}", meaning.indicator, meaning.unit)

    def describe_rows(
        self, column: str, details: dict[str, pd.Categorical]
    ) -> tuple[list[Series], Int[np.ndarray, " #row"]]:
        """The series in a column of values, and each row's among them. `details` are columns, by role."""
        which, kinds = np.zeros(1, np.int64), [{"variable": column}]
        for role, cells in details.items():
            texts = cells.categories.tolist()
            which, pairs = pd.factorize(which * len(texts) + cells.codes)
            if len(pairs) > MAX_COLUMNS:
                raise InputError(
                    f"{self.sheet.place} has over {MAX_COLUMNS:,} different variables and units, the limit. "
                    "Check --variable-column, or remove the variables that you do not need."
                )
            kinds = [kinds[pair // len(texts)] | {role: texts[pair % len(texts)]} for pair in pairs]
        return [self._describe_kind(**kind) for kind in kinds], which.astype(np.int32)

    def _describe_kind(
        self,
        variable: str,
        unit: str = "",
        indicator: str = "",
        definition: str = "",
        fraction: str = "",
        form: str = "",
        statistic: str = "",
    ) -> Series:
        if self.is_tidy or not variable:
            return Series(variable, variable, indicator, unit)
        if form and unit and " as " not in unit:
            unit = f"{unit} {form}"
        series = self.describe(variable, unit)
        if definition and (defined := interpret(definition, unit)).indicator:
            series = replace(series, indicator=defined.indicator, unit=defined.unit)
        entry = find_indicator(series.indicator)
        # The total is what a bare name means, and only matter in the water has fractions.
        said = set(words(fraction)) - {*words(variable), "recoverable", "recovrble", "none"}
        if all(FRACTIONS.get(word) == "total" for word in said) or (entry and not entry.unit.endswith("g/L")):
            fraction = ""
        if fraction and entry and not entry.any_fraction:
            series = replace(series, indicator=interpret(f"{entry.name} {fraction}").indicator)
        suffix = "".join(f", {detail}" for detail in (fraction, statistic) if detail)
        return replace(series, name=variable + suffix, quantity=" ".join([series.quantity, *words(suffix)]))
