"""A sheet's columns: what the name and the cells of each suggest, and the role that it has been given."""

import re
from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd
from jaxtyping import Bool, Int

from wqjax.data.reading_log import UNDECIDED, ReadingLog, Role
from wqjax.data.vocabulary import find_unit, folded, interpret, spaced, split_form, words
from wqjax.errors import InputError
from wqjax.reading.cells.flags import KEPT, is_bound, read_flags, schemes_for
from wqjax.reading.cells.numbers import is_number
from wqjax.reading.containers.sheets import Sheet, cell_text, text_column
from wqjax.reading.formats import CELLS, NAMES, ROLES, name_key
from wqjax.reading.instructions import Instructions
from wqjax.reading.layouts.series import Namer

# A column with more different cells than this holds no codes, units or signs.
MOST_CODES = 300


class Column:
    """`key` is the name as `name_key` has it, `label` its words, and `series` what it would measure."""

    def __init__(self, name: str, cells: pd.Series, namer: Namer) -> None:
        self.name, self.cells, self.series = name, cells, namer.describe(name)
        description = namer.spelled_out(name)
        self.key = name_key(description)
        self.label = " ".join(words(spaced(re.sub(r"(?<=.)(\([^)]*\)| #\d+)", "", description))))
        self.is_known = bool(self.series.indicator or self.series.unit or description != name)

    @cached_property
    def is_empty(self) -> bool:
        return bool(self.cells.array.isna().all())

    @cached_property
    def some(self) -> list[str]:
        """Distinct cells from all along the column, in lower case, other than those that mean a gap."""
        cells = self.cells.array
        starts = range(0, len(cells), max(40, len(cells) // 8))
        found = [cell for start in starts for cell in np.asarray(cells[start : start + 40], object).tolist()]
        texts = _telling(found)
        return texts or (_telling(self.cells.dropna().unique()[:200].tolist()) if len(found) < len(cells) else [])

    @cached_property
    def texts(self) -> pd.Categorical:
        return text_column(self.cells)

    @cached_property
    def codes(self) -> Int[np.ndarray, " row"]:
        """Equal for equal cells, and 0 for blanks."""
        return pd.factorize(self.cells)[0] + 1

    @cached_property
    def distinct(self) -> list[str]:
        """Every different cell other than a gap, or none if there are too many to be codes."""
        cells = self.cells.dropna().unique()
        return _telling(cells.tolist()) if len(cells) <= MOST_CODES else []

    @cached_property
    def is_numeric(self) -> bool:
        """Whether numbers are a fair share of the cells. The rest may be remarks typed in their place."""
        numbers = sum(map(is_number, self.some[:100]))
        return numbers > 0 and 4 * numbers >= sum(
            not is_number(text) and not is_bound(text) for text in self.some[:100]
        )

    @cached_property
    def units(self) -> list[str]:
        """The kinds of the units that the cells name, if most do. Letters such as M and F are not enough."""
        found = {text: find_unit(split_form(text)[0]) for text in self.some}
        kinds = {
            text: unit.kind if unit else "other" for text, unit in found.items() if unit or CELLS["unit"].match(text)
        }
        is_telling = any(len(text) > 2 or text in ("%", "°c", "°f") for text, kind in kinds.items() if kind != "none")
        return list(kinds.values()) if is_telling and 2 * len(kinds) >= len(found) else []

    @cached_property
    def indicators(self) -> int:
        """How many of `some` name an indicator."""
        return sum(len(text) > 1 and bool(interpret(text).indicator) for text in self.some[:100])

    def is_named(self, kind: str) -> bool:
        """Whether the name fits a pattern under `names` in `formats.yaml`."""
        return bool(NAMES[kind].fullmatch(self.label) or NAMES[kind].fullmatch(self.key))

    def mostly(self, *patterns: str | re.Pattern[str]) -> bool:
        return 2 * sum(any(re.match(each, text) for each in patterns) for text in self.some) >= len(self.some) > 0

    def only(self, kind: str) -> bool:
        """Whether every cell fits a pattern under `cells` in `formats.yaml`."""
        fits = CELLS[kind].fullmatch
        return bool(self.some) and all(map(fits, self.some)) and bool(self.distinct) and all(map(fits, self.distinct))


def _telling(cells: list[object]) -> list[str]:
    texts = dict.fromkeys(folded(cell_text(cell)) for cell in dict.fromkeys(cells))
    return [text for text in texts if is_bound(text) or not CELLS["missing"].fullmatch(text)]


class Layout:
    """The role of each column of a sheet. Those that have none yet are `free`."""

    def __init__(self, sheet: Sheet, instructions: Instructions, reading_log: ReadingLog) -> None:
        self.sheet, self.instructions, self.reading_log = sheet, instructions, reading_log
        self.namer = Namer(sheet, instructions, reading_log)
        self.columns = {str(name): Column(str(name), cells, self.namer) for name, cells in sheet.cells.items()}
        self.roles: dict[str, Role] = {}
        self.told: set[str] = set()
        # A table may have thousands of columns, so they are indexed by kind, and by kind and owner.
        self._index: dict[str | tuple[str, str], dict[Column, None]] = defaultdict(dict)

    @property
    def free(self) -> list[Column]:
        return [column for name, column in self.columns.items() if name not in self.roles and not column.is_empty]

    @property
    def is_wide(self) -> bool:
        return not self._index["variable"]

    def assign(self, column: Column, kind: str, of: str = "", why: str = "") -> None:
        if old := self.roles.get(column.name):
            del self._index[old.kind][column], self._index[old.kind, old.of][column]
        self.roles[column.name] = Role(kind, of, why)
        self._index[kind][column] = self._index[kind, of][column] = None

    def having(self, *kinds: str) -> list[Column]:
        return [column for kind in kinds for column in self._index[kind]]

    def count(self, kind: str) -> int:
        return len(self._index[kind])

    def has_role(self, column: Column, *kinds: str) -> bool:
        return any(column in self._index[kind] for kind in kinds)

    def beside(self, owner: Column, *kinds: str) -> list[Column]:
        """The columns of these kinds that belong to `owner`, and then those that hold for the whole row."""
        return [column for of in (owner.name, "") for kind in kinds for column in self._index[kind, of]]

    def find(self, wanted: str) -> Column | None:
        alike = (column for name, column in self.columns.items() if folded(name) == folded(wanted))
        return self.columns.get(wanted) or next(alike, None)

    def rows_by_meaning(self, column: Column, group: str = "flags") -> dict[str, Bool[np.ndarray, " row"]]:
        """The rows for each meaning other than `kept` that a column's flags have."""
        told = self.instructions.flags.get(column.name, {})
        meanings = read_flags(column.texts.categories.tolist(), schemes_for(column.name, group), told)
        if column.key not in (*ROLES["station"], *ROLES["sample"]):
            known = self.reading_log.flags.setdefault(column.name, {})
            known |= {text: meaning for text, meaning in meanings.items() if known.get(text, KEPT) == KEPT}
        by_code = np.array([meanings.get(text, KEPT) for text in column.texts.categories.tolist()])
        return {each: (by_code == each)[column.texts.codes] for each in sorted(set(meanings.values()) - {KEPT})}

    def undecided(self, column: Column, problem: str, choices: dict[str, str], row: int | None = None) -> InputError:
        """The refusal for a column that could play several roles. `choices` says when each is right."""
        self.assign(column, UNDECIDED, why="choose " + " or ".join(choices))
        cures = "; ".join(f'--role "{column.name}={role}" if {case}' for role, case in choices.items())
        place = self.sheet.place if row is None else self.sheet.at(row)
        return InputError(f"{place}: {column.name!r} {problem}. Add {cures}.")
