"""Tables with a block of columns for each date or station, turned so that each has its own rows."""

import itertools
from collections import defaultdict

import pandas as pd


def stack_blocks(cells: pd.DataFrame, across: list[tuple[str, str]], role: str) -> pd.DataFrame:
    """`across` has each column's block and name. Those in no block hold for all. `role` names the new column."""
    columns: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for (block, name), (_, column) in zip(across, cells.items(), strict=False):
        names = (f"{name} #{number}" if number > 1 else name for number in itertools.count(1))
        columns[block][next(each for each in names if each not in columns[block])] = column
    shared = columns.pop("", {})
    return pd.concat(pd.DataFrame({**shared, role: block, **own}) for block, own in columns.items()).astype("str")
