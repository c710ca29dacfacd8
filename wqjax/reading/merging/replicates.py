"""Readings that share a station and time: replicate samples, or one sample exported twice."""

import numpy as np
import pandas as pd
from jaxtyping import Int

from wqjax.data.reading_log import ReadingLog
from wqjax.text import counted

# How far two forms of one result may differ, when each is rounded to a digit or two.
ROUNDING = 0.25


def number_replicates(cells: pd.DataFrame, reading_log: ReadingLog) -> Int[np.ndarray, " cell"]:
    """Number the samples that share a station and time, with -1 for a reading that adds nothing to another.

    `cells` has each reading's `variable`, `value` and `sign`, whether it was `converted` from another unit, its `row`,
    that row's `moment` (station and time) and `sample`, and the row's `sheet` with its `is_wide` and `is_tidy`.
    """
    everything = cells.index
    restated = _restated(cells)
    reading_log.leave_out(len(restated), "cell", "the same result in another unit or form")
    cells = cells.drop(restated)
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
    # A tidy table lists each variable's replicates in the order of their samples.
    numbers = kept.groupby(["moment", "variable"]).cumcount()
    if extra := int(np.count_nonzero(numbers)):
        reading_log.note(f"{counted(extra, 'value')} from replicate samples. A step of the time grid holds their mean.")
    replicated = kept[(numbers > 0).groupby(kept["moment"]).transform("any") & ~kept["is_tidy"]]
    # A wide row is one sample, even where it lacks a value that the others have.
    wide, long = replicated[replicated["is_wide"]], replicated[~replicated["is_wide"]]
    numbers[wide.index] = wide.groupby("moment")["row"].rank(method="dense").astype(int) - 1
    numbers[long.index] = _by_identifier(long)
    return numbers.reindex(everything, fill_value=-1).to_numpy()


def _restated(cells: pd.DataFrame) -> pd.Index:
    """The readings that, once converted, say what their sample's own does: as N and as NH4, in ft³/s and m³/s."""
    if not cells["converted"].any():
        return cells.index[:0]
    key = ["sheet", "moment", "sample", "variable", "sign"]
    pairs = cells[cells["converted"]].reset_index(names="cell").merge(cells[~cells["converted"]], on=key)
    return pd.Index(pairs.loc[np.isclose(pairs["value_x"], pairs["value_y"], rtol=ROUNDING), "cell"].unique())


def _by_identifier(cells: pd.DataFrame) -> pd.Series:
    """Number the samples of a long table. Readings that no identifier pairs share a number, and so one sample."""
    contested = cells.groupby(["moment", "variable"])["sample"].transform("nunique") > 1
    variables = cells["variable"].where(contested)
    in_sample = variables.groupby([cells["moment"], cells["sample"]]).transform("nunique")
    # An identifier for each result, rather than for each sample, pairs nothing.
    pairs = in_sample.groupby(cells["moment"]).transform("max") > 1
    pairs |= variables.groupby(cells["moment"]).transform("nunique") == 1
    # What only one sample measured, as the field readings beside two bottles, goes with the first.
    order = pd.Series(np.unique(cells["sample"], return_inverse=True)[1], cells.index).where(pairs & (in_sample > 0))
    return order.groupby(cells["moment"]).rank(method="dense").fillna(1).astype(int) - 1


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
