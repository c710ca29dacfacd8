"""The tidy table that every command starts from, and the account of how it was read."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Int

COLUMNS = ["station", "time", "variable", "indicator", "value", "unit", "censored"]


@dataclass(frozen=True)
class Observations:
    """`table` has `COLUMNS`, sorted by station and time. Its text is categorical, and "" where unknown."""

    table: pd.DataFrame

    @property
    def replicate(self) -> Int[np.ndarray, " row"]:
        """For each row of `table`, which sample of its station and time it belongs to, counted from 0."""
        return self.table.groupby(["station", "time", "variable"]).cumcount().to_numpy()

    def summary(self) -> str:
        return f"Read {len(self.table):,} values at {self.table['station'].nunique():,} stations."
