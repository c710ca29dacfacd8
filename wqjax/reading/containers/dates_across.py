"""Tables with a column for each date, turned so that each date has its own rows."""

import itertools
from collections import defaultdict

import pandas as pd


def dates_down(cells: pd.DataFrame, across: list[tuple[str, str]]) -> pd.DataFrame:
    """`across` has the date and the name of each column. Those without a date hold for every one."""
    columns: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    for (date, name), (_, column) in zip(across, cells.items(), strict=False):
        names = (f"{name} #{number}" if number > 1 else name for number in itertools.count(1))
        columns[date][next(each for each in names if each not in columns[date])] = column
    shared = columns.pop("", {})
    return pd.concat(pd.DataFrame({**shared, "time": date, **own}) for date, own in columns.items()).astype("str")
