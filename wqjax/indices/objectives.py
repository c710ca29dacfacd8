"""A user's water quality objectives, from text such as `DO>=5` or from a CSV file."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from wqjax.errors import InputError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OBJECTIVE = re.compile(
    rf"\s*(?:(?P<floor>{_NUMBER})\s*<=?)?(?P<variable>[^<>]+)(?P<sign>[<>])=?"
    rf"\s*(?P<bound>{_NUMBER})(?![\d,.])(?P<unit>[^<>]*)"
)
_AS_TYPED = str.maketrans({"−": "-", "≤": "<=", "≥": ">="})
FILE_COLUMNS = ["variable", "lower", "upper", "unit", "station", "tier"]


@dataclass(frozen=True)
class Objective:
    """Inclusive limits. Without a `unit`, they are in the unit that the data has for the variable.

    One for a `station` takes the place there of the variable's others. `tier` names the level of a warning.
    """

    variable: str
    lower: float | None = None
    upper: float | None = None
    unit: str | None = None
    station: str | None = None
    tier: str = ""

    def __post_init__(self) -> None:
        ends = [end for end in (self.lower, self.upper) if end is not None]
        if not ends or not all(map(math.isfinite, ends)) or ends != sorted(ends):
            raise InputError(
                f"The objective for {self.variable!r} runs from {self.lower} to {self.upper}. "
                "Give a lower limit, an upper limit or both, in that order."
            )


Objectives = Objective | str | Path | Sequence[Objective | str | Path]


def parse_objective(text: str) -> Objective:
    found = _OBJECTIVE.fullmatch(text.translate(_AS_TYPED))
    if not found or (found["floor"] and found["sign"] == ">"):
        raise InputError(f"{text!r} is not an objective. Write it as DO>=5, Pb<=4 µg/L or 6.5<=pH<=9.")
    lower, upper = (found["bound"], None) if found["sign"] == ">" else (found["floor"], found["bound"])
    return _from_texts(found["variable"], lower, upper, found["unit"])


def read_objectives(path: Path) -> list[Objective]:
    """From a CSV file with `FILE_COLUMNS`, in which all but the variable and one limit may be left empty."""
    if not path.is_file():
        raise InputError(f"{path}: no such file of objectives. Check the path.")
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True, index_col=False)
        if "variable" not in table or not set(table) <= set(FILE_COLUMNS):
            raise ValueError(f"its columns are {', '.join(table.columns)}")
        cells = table.reindex(columns=FILE_COLUMNS, fill_value="")
        return [_from_texts(*row) for row in cells.itertuples(index=False)]
    except ValueError as error:
        raise InputError(
            f"{path}: {str(error).rstrip('. ')}. Objectives need the columns {', '.join(FILE_COLUMNS)}."
        ) from None


def names_a_file(given: object) -> bool:
    return isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(".csv"))


def as_objectives(given: Objectives) -> list[Objective]:
    """From objectives, their texts and CSV files of them."""
    if isinstance(given, Objective):
        return [given]
    if isinstance(given, str | Path):
        return read_objectives(Path(given)) if names_a_file(given) else [parse_objective(str(given))]
    return [objective for item in given for objective in as_objectives(item)]


def _from_texts(
    variable: str, lower: str | None, upper: str | None, unit: str, station: str = "", tier: str = ""
) -> Objective:
    low, high = (float(end) if end else None for end in (lower, upper))
    return Objective(variable.strip(), low, high, unit.strip() or None, station.strip() or None, tier.strip())
