"""Models' labels, and a table as Markdown or LaTeX, in which users' names stay text."""

import re
from typing import Any

import pandas as pd


def model_labels(table: pd.DataFrame) -> pd.Series:
    return (table["model"] + " " + table["settings"]).str.strip()


def markdown(table: pd.DataFrame) -> str:
    cells = _as_text(table).map(lambda text: re.sub(r"([\\`*\[\]<>|&])", r"\\\1", text))
    return cells.to_markdown(index=False, disable_numparse=True, colalign=_sides(table, "left", "right")) + "\n"


def latex(table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    style = _as_text(table).style.hide().format(escape="latex").format_index(escape="latex", axis="columns")
    return style.to_latex(column_format="".join(_sides(table, "l", "r")), hrules=True)


def _as_text(table: pd.DataFrame) -> pd.DataFrame:
    def text(cell: Any) -> str:
        if pd.isna(cell):
            return ""
        if not isinstance(cell, float):
            return " ".join(str(cell).split())
        return f"{cell:.0f}" if abs(cell) >= 1_000 else f"{cell:.3f}"

    return table.astype(object).map(text)


def _sides(table: pd.DataFrame, for_text: str, for_numbers: str) -> list[str]:
    return [for_numbers if pd.api.types.is_numeric_dtype(each) else for_text for each in table.dtypes]
