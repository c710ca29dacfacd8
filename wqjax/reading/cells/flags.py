"""Columns of remarks, which make a value a bound or reject it."""

import re
from functools import partial

import numpy as np

from wqjax.data.reading_log import ReadingLog
from wqjax.data.vocabulary import folded, words
from wqjax.errors import InputError
from wqjax.reading.cells.numbers import ABOVE, BELOW, Numbers
from wqjax.reading.containers.sheets import Sheet, cells_where, text_column
from wqjax.reading.formats import FORMATS, pattern

QUALIFIERS = {kind: pattern(text) for kind, text in FORMATS["qualifiers"].items()}


def is_qualifier(name: str) -> bool:
    return bool(QUALIFIERS["column"].fullmatch(" ".join(words(name))))


def qualify(sheet: Sheet, name: str, numbers: Numbers, reading_log: ReadingLog) -> Numbers:
    """`numbers` as the remarks in the named column leave them."""
    if not sheet.cells[name].notna().any():
        return numbers
    remarks = text_column(sheet.cells[name])
    below, above, rejected = (
        cells_where(remarks, partial(_says, QUALIFIERS[kind])) for kind in ("below", "above", "rejected")
    )
    if re.search(r"cens|non.?detect", folded(name)):
        below |= cells_where(remarks, lambda text: folded(text) in ("true", "yes", "y", "1"))
    signs = np.where(below, np.int8(BELOW), np.where(above, np.int8(ABOVE), numbers.signs))
    rejected &= numbers.present
    reading_log.leave_out(rejected.sum(), "cell", "flagged as bad or rejected", sheet.at(int(rejected.argmax())))
    unmeasured = ~numbers.present & (signs == 0) & cells_where(remarks, lambda text: folded(text) == "m")
    reading_log.leave_out(unmeasured.sum(), "cell", "remark M and no value", sheet.at(int(unmeasured.argmax())))
    return Numbers(np.where(rejected, np.nan, numbers.values), signs * ~rejected, numbers.stray)


def refuse_loose_signs(sheet: Sheet, name: str) -> None:
    """Leaving out a column of `<` would pass detection limits off as measurements."""
    signs = sheet.cells[name].isin(["<", ">"]).to_numpy()
    if signs.any():
        raise InputError(
            f"{sheet.at(int(signs.argmax()))}: {name!r} holds < or >, but does not say for which values. "
            "Name it after their column, as in NH3-N_flag, or call it qualifier in a long table."
        )


def _says(meaning: re.Pattern[str], remark: str) -> bool:
    """Whether a remark, or one in a list such as `P:<` or `A <`, has this meaning."""
    items = [item.strip() for item in re.split(r"[,;:()\[\]']", folded(remark))]
    codes = folded(remark).split()
    if all(len(code) < 3 or code[0] in "<([" for code in codes):
        items += codes
    return any(map(meaning.fullmatch, items))
