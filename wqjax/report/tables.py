"""Tables for people: headings in words, and a plain statement where rows are cut."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wqjax.report.wording import day_or_time, number

MOST_ROWS, MOST_UNFOLDED = 300, 20
# What fits across A4. A wider table goes on below, with its first column again.
MOST_COLUMNS = 11
# Any other column's name is written with spaces and a capital.
HEADINGS = {
    "n": "Forecasts",
    "mae": "Mean error",
    "rmse": "RMSE",
    "persistence_mae": "Persistence's mean error",
    "skill": "Skill",
    "skill_low": "Skill, at least",
    "skill_high": "Skill, at most",
    "skill_vs_best": "Skill over the best simple forecast",
    "coverage_80": "Inside the 80% interval",
    "lead": "Steps ahead",
    "source": "Warned by",
    "brier": "Brier score",
    "stated": "Mean chance given",
    "seen": "Share that breached",
    "hits": "Breaches warned of",
    "misses": "Breaches missed",
    "too_close": "Missed, but too close to call",
    "steps": "Steps with a reading",
    "share": "Share of its span",
    "censored": "Bounds (< or >)",
    "delay": "Delay, in steps",
    "deciding": "Set by",
    "failed": "Objectives failed",
    "trained_until": "Trained on data up to",
    "R2": "R²",
    "macro_F1": "Mean F1 of the classes",
    "accuracy": "Right class",
    "validation_RMSE": "Validation RMSE",
    "test_RMSE": "Test RMSE",
    "cv_weight": "Weight by variation",
    "entropy_weight": "Weight by entropy",
    "pearson": "Pearson r",
}
SHARES = {"skill", "skill_low", "skill_high", "skill_vs_best", "coverage_80", "stated", "seen", "share", "accuracy"}
SHARES |= {"precision", "recall", "misclassification"}


@dataclass(frozen=True)
class Cell:
    """`look` is a class of page.css, and `note` a smaller second line."""

    text: str
    look: str = ""
    note: str = ""


@dataclass(frozen=True, eq=False)
class Table:
    """A column named `station` links to the stations' plots. A table without rows is not shown.

    Attributes:
        folded: Whether it opens only on a click. By default a long table does, and is opened for printing.
        whole: The file that has every row, for when the page cannot.
        total: How many rows there are, if `rows` is already cut.
        verbatim: Whether the columns' names are already headings, as users' own names are.
    """

    title: str
    rows: pd.DataFrame
    folded: bool | None = None
    whole: str = ""
    total: int = 0
    verbatim: bool = False
    look: str = ""

    @property
    def is_open(self) -> bool:
        return len(self.rows) <= MOST_UNFOLDED if self.folded is None else not self.folded

    @property
    def extent(self) -> str:
        shown, total = min(len(self.rows), MOST_ROWS), max(len(self.rows), self.total)
        if shown == total:
            return f"all {total:,} rows" if total > 1 else ""
        return f"only the first {shown:,} of {total:,} rows" + f"; {self.whole} has all" * bool(self.whole)

    def pieces(self) -> list[list[tuple[str, list[Cell]]]]:
        """The headings and cells of the columns that are not blank, in as many tables as their number needs."""
        columns = [(self._heading(str(name)), _cells(column)) for name, column in self.rows.head(MOST_ROWS).items()]
        first, *others = (each for n, each in enumerate(columns) if not n or any(cell.text for cell in each[1]))
        size = MOST_COLUMNS - 1
        return [[first, *others[start : start + size]] for start in range(0, max(1, len(others)), size)]

    def _heading(self, name: str) -> str:
        if self.verbatim and name != "station":
            return name
        return HEADINGS.get(name) or name[:1].upper() + name[1:].replace("_", " ")


def _cells(column: pd.Series) -> list[Cell]:
    form: Callable[[Any], str] = str
    kind, look = column.infer_objects().dtype.kind, ""
    if column.name == "station":
        look = "station"
    elif kind == "M":
        form, look = day_or_time, "time"
    elif kind == "b":
        form = {True: "yes", False: "no"}.__getitem__
    elif kind in "iuf":
        form, look = "{:.1%}".format if column.name in SHARES else number, "number"
    return [each if isinstance(each, Cell) else Cell("" if pd.isna(each) else form(each), look) for each in column]
