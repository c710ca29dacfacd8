"""Readings that share a station and time: replicate samples, or one sample exported twice."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.data.reading_log import ReadingLog
from wqjax.text import counted


def number_replicates(cells: pd.DataFrame, reading_log: ReadingLog) -> Int[np.ndarray, " cell"]:
    """Number the samples that share a station and time, with -1 for a row that adds nothing to another.

    `cells` has each reading's `variable`, `value` and `sign`, its `row`, that row's `moment` (station and time) and
    `sample`, and the row's `sheet` with its `is_wide` and `is_tidy`.
    """
    cells["content"] = pd.util.hash_pandas_object(cells[["variable", "value", "sign"]], index=False)
    rows = cells.groupby("row").agg({"sheet": "first", "moment": "first", "sample": "first", "content": "sum"})
    repeats = rows.index[rows.duplicated(["moment", "sample", "content"])]
    reading_log.leave_out(len(repeats), "row", "exact repeats of another row")
    kept = cells[~cells["row"].isin(repeats)]
    if rows["sheet"].nunique() > 1:
        covered = _covered_rows(cells[cells["row"].isin(rows.index[~rows.duplicated()])]).difference(repeats)
        reading_log.leave_out(len(covered), "row", "only readings that another file also has")
        kept = kept[~kept["row"].isin(covered)]
        _note_disagreements(kept, reading_log)
    numbers = kept.groupby(["moment", "variable"]).cumcount()
    # A wide row is one sample, even where it lacks a value that the others have.
    wide = kept[kept["is_wide"] & (numbers > 0).groupby(kept["moment"]).transform("any")]
    numbers[wide.index] = wide.groupby("moment")["row"].rank(method="dense").astype(int) - 1
    if extra := int(np.count_nonzero(numbers)):
        reading_log.note(f"{counted(extra, 'value')} from replicate samples. A step of the time grid holds their mean.")
    return numbers.reindex(cells.index, fill_value=-1).to_numpy()


def _covered_rows(cells: pd.DataFrame) -> pd.Index:
    """The rows whose readings are all in other sheets too, as when a later export adds the laboratory's values."""
    cells = cells.assign(size=cells.groupby("row")["row"].transform("size"))
    cells["numbered"] = (cells["sample"] != 0) & ~cells["is_tidy"]
    cells = cells.sort_values(["is_tidy", "size", "numbered", "row"], ascending=[True, False, False, True])

    # Sample numbers tell equal readings apart only where two sheets have them.
    numbering = cells["sheet"].where(cells["numbered"]).groupby(cells["moment"]).transform("nunique")
    by_number = cells["numbered"] & (numbering > 1)

    def given_before(*key: str) -> pd.Series:
        # Equal replicates within a sheet need as many in another.
        nth = cells.groupby(["sheet", *key]).cumcount()
        return cells.assign(nth=nth).duplicated([*key, "nth"])

    given = given_before("moment", "content", "sample").where(by_number, given_before("moment", "content"))
    covered = given.groupby(cells["row"]).all()
    return covered.index[covered]


def _note_disagreements(cells: pd.DataFrame, reading_log: ReadingLog) -> None:
    distinct = cells.groupby(["moment", "variable"])[["sheet", "content"]].nunique()
    if count := int((distinct > 1).all(axis=1).sum()):
        reading_log.note(
            f"Files disagree on {counted(count, 'reading')} of one station, time and variable, and each value is kept. "
            "If one file corrects another, remove the older rows. If they are different stations, name them."
        )
