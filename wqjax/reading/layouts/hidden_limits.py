"""Codes that wqjax does not know, but that mark detection limits: their values all sit at the variable's floor."""

import numpy as np
import pandas as pd
from jaxtyping import Bool

from wqjax.errors import InputError
from wqjax.reading.containers.sheets import cell_text
from wqjax.reading.layouts.columns import Layout
from wqjax.reading.layouts.values import Values

_MOST_ROWS, _MOST_CODES, _LEAST_MARKED = 20_000, 12, 5


def refuse_hidden_limits(layout: Layout, found: Values, usable: Bool[np.ndarray, " row"]) -> None:
    """Reading on would pass those limits off as measurements."""
    columns = [each for each in layout.free + layout.having("quality", "sign") if 0 < len(each.some) <= _MOST_CODES]
    columns = [each for each in columns if each.name not in layout.instructions.flags]
    columns = [each for each in columns if each.is_named("flags") or not each.is_named("detail")]
    # In a wide table, a column that belongs to no variable cannot say which it marks.
    if found.values.shape[1] > 1:
        columns = [each for each in columns if each.name in layout.roles and layout.roles[each.name].of]
    if not columns:
        return
    rows = np.flatnonzero(usable)
    rows = rows[:: max(1, len(rows) // _MOST_ROWS) | 1]
    values = found.values[rows]
    measured = (values > 0) & (found.signs[rows] == 0)
    which = np.broadcast_to(found.which if len(found.which) == 1 else found.which[rows], values.shape)
    cells = pd.DataFrame({"row": np.nonzero(measured)[0], "series": which[measured], "value": values[measured]})
    by_series = cells.groupby("series")["value"]
    cells["at_floor"] = cells["value"] == by_series.transform("min")
    has_floor = cells.groupby("series")["at_floor"].transform("sum") >= _LEAST_MARKED
    cells = cells[has_floor & (by_series.transform("nunique") > 3)]
    floored = {found.series[each].name: each for each in cells["series"].unique()}
    stations = [each.texts.codes[rows] for each in layout.having("station")]
    for column in columns if floored else ():
        owner = layout.roles[column.name].of if column.name in layout.roles else ""
        if owner and owner not in floored:
            continue
        own = cells[cells["series"] == floored[owner]] if owner else cells
        codes, texts = pd.factorize(column.cells.iloc[rows])
        # A fact about the station, such as its name, also marks the lowest values if the station has them.
        if stations and pd.Series(codes).groupby(stations).nunique().max() == 1:
            continue
        if (code := _marking_floor(own.assign(code=codes[own["row"]]))) is not None:
            marker = f"{column.name}:{cell_text(texts[code])}"
            raise InputError(
                f"{layout.sheet.at(rows[np.argmax(codes == code)])}: {column.name!r} has {cell_text(texts[code])!r} "
                "just where a variable is at its lowest, as it would be at a detection limit. "
                f'Add --flag "{marker}=below" if it marks one, or --flag "{marker}=kept".'
            )


def _marking_floor(cells: pd.DataFrame) -> int | None:
    """The code, if any, that nearly every value at some variable's floor has, and no value above it."""
    found = cells.groupby(["series", "code"])["at_floor"].agg(["sum", "size"])
    at_floor = found["sum"].groupby("series").transform("sum")
    marks = (found["sum"] == found["size"]) & (found["sum"] >= np.maximum(_LEAST_MARKED, 0.8 * at_floor))
    return next((code for _, code in found.index[marks] if code >= 0), None)
