"""Cells into numbers: decimal marks, detection limits and stray words."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Float64, Int8

from wqjax.data.units import significant
from wqjax.data.vocabulary import folded
from wqjax.errors import InputError
from wqjax.reading.containers.sheets import Sheet, cell_text
from wqjax.reading.formats import CELLS

BELOW, ABOVE = -1, 1
# E marks a USGS estimate, and a closing L a Chinese laboratory's detection limit.
_NUMBER = re.compile(
    r"(?:(?P<bound>[<>≤≥])=?|e(?=\s?\d))?\s?(?P<sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9][0-9.,' ]*?)(?P<power>e[-+]?[0-9]+)?\s?(?P<end>[l%]?)"
)
# Other ways to write a minus or a bound. J marks a laboratory's estimate, and U its detection limit,
# as a leading L does in Canada, but a bare 1J, 1U or L1 is a code. A star points to a footnote.
_RESPELLINGS = [
    (re.compile(written.replace("#", "([.,]?[0-9][0-9.,]*)")), usual)
    for written, usual in {
        r"\(#\)": r"-\1",
        r"#-": r"-\1",
        r"[-–] ?#": r"-\1",
        r"(?=.*[., ])# ?(?:j|\(j\))": r"\1",
        r"# ?\*+": r"\1",
        r"(?=.*[.,])l ?#": r"<\1",
        r"(?=.*[., ])# ?uj?": r"<\1",
        r"nd ?(?:<|\(<?) ?#\)?": r"<\1",
    }.items()
]
_PLAIN = r"^-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?$"
_EITHER_WAY = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")
_WRITTEN_WITH = {
    mark: re.compile(rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{other}' ][0-9]{{3}})+)(?:[{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}


@dataclass(frozen=True)
class Numbers:
    """A column's values. A cell such as `ND` has a sign and no value; a stray word has neither."""

    values: Float64[np.ndarray, " row"]
    signs: Int8[np.ndarray, " row"]
    stray: Bool[np.ndarray, " row"]

    @property
    def present(self) -> Bool[np.ndarray, " row"]:
        return ~np.isnan(self.values) | (self.signs != 0)


def read_numbers(sheet: Sheet, names: list[str], decimal: str | None) -> dict[str, Numbers]:
    """The named columns. What `1,234` means is settled by its own column, or else by the others."""
    columns = {name: _Column(sheet.cells[name]) for name in names}
    if decimal or not any(column.has_commas for column in columns.values()):
        return {name: column.numbers(decimal or ".") for name, column in columns.items()}
    votes = {name: column.votes() for name, column in columns.items()}
    overall = sum(votes.values(), Counter[str]())
    likely = "," if overall[","] or sheet.delimiter == ";" else "."
    # Where some columns use each mark, they settle nothing for the rest.
    mixed = {".", ","} <= set(map(_proved_mark, votes.values()))
    numbers = {}
    for name, column in columns.items():
        mark = _proved_mark(votes[name]) or (None if mixed else _proved_mark(overall))
        if not mark and (row := column.first_ambiguous(None if mixed else likely)) is not None:
            raise InputError(
                f"{sheet.at(row)}: {sheet.cells[name].iloc[row]!r} in {name!r} is ambiguous: its mark "
                "could be decimal or separate thousands. Add --decimal point or --decimal comma."
            )
        numbers[name] = column.numbers(mark or likely)
    return numbers


def is_number(text: str) -> bool:
    """Whether a cell in lower case is a number or a bound, with either decimal mark."""
    return bool(_number_in(text.replace("−", "-")))


def _proved_mark(votes: Counter[str]) -> str | None:
    # One decimal comma may be a slip of the finger, which must not turn every 7.125 into 7125.
    return "." if votes["."] > votes[","] else "," if votes[","] > votes["."] + 1 else None


class _Column:
    """Arrow reads the plain numbers, and Python each distinct cell of the rest."""

    def __init__(self, cells: pd.Series) -> None:
        self.cells = cells
        self.typed = pd.api.types.is_any_real_numeric_dtype(cells)
        self.values = _widened(cells) if self.typed else _all_plain(cells)
        self.has_commas = False
        if self.values is None:
            self._factorize()
            self.has_commas = any("," in text and _number_in(text) for text in self._texts(~self.plain))

    def _factorize(self) -> None:
        self.codes, distinct = pd.factorize(self.cells)
        if not isinstance(distinct.dtype, pd.StringDtype):
            distinct = pd.Index(
                [
                    f"{cell}e0" if isinstance(cell, float) and "e" not in str(cell) else cell_text(cell)
                    for cell in distinct
                ],
                dtype="str",
            )
        self.distinct = pa.array(distinct, pa.large_string())
        self.plain = pc.match_substring_regex(self.distinct, _PLAIN).to_numpy(zero_copy_only=False)

    def _texts(self, which: np.ndarray) -> list[str]:
        return [folded(cell_text(text)).replace("−", "-") for text in self.distinct.filter(which).to_pylist()]

    def _digits(self) -> list[str]:
        """The digits and marks of each distinct cell; "" where it is no number or has an exponent."""
        if self.typed:
            return []
        if self.values is not None:
            self._factorize()
        found = map(_number_in, self._texts(np.ones(len(self.plain), bool)))
        return [parts["digits"] if parts and not parts["power"] else "" for parts in found]

    def votes(self) -> Counter[str]:
        """How many distinct cells can be read with only one of the decimal marks."""
        fits = ([mark for mark, form in _WRITTEN_WITH.items() if form.fullmatch(digits)] for digits in self._digits())
        return Counter(marks[0] for marks in fits if len(marks) == 1)

    def first_ambiguous(self, trusted: str | None) -> int | None:
        """The first row such as `1,234`, other than those written with the `trusted` decimal mark."""
        found = [
            code for code, text in enumerate(self._digits()) if _EITHER_WAY.fullmatch(text) and text[-4] != trusted
        ]
        return int(np.argmax(self.codes == found[0])) if found else None

    def numbers(self, mark: str) -> Numbers:
        if self.values is not None and (self.typed or mark == "."):
            infinite = np.isinf(self.values)
            values = np.where(infinite, np.nan, self.values) if infinite.any() else self.values
            return Numbers(values, np.zeros(len(values), np.int8), infinite)
        if self.values is not None:
            self._factorize()
        plain = self.plain & (mark == ".")
        # One more row, for the code of a blank cell.
        parsed = np.full((len(plain) + 1, 3), [np.nan, 0, 0])
        parsed[:-1][plain, 0] = pc.cast(self.distinct.filter(plain), pa.float64()).to_numpy()
        parsed[:-1][~plain] = np.reshape([_parse(text, mark) for text in self._texts(~plain)], (-1, 3))
        parsed[np.isinf(parsed[:, 0])] = np.nan, 0, 1
        values, signs, stray = parsed.T
        return Numbers(values[self.codes], signs.astype(np.int8)[self.codes], stray.astype(bool)[self.codes])


def _widened(cells: pd.Series) -> Float64[np.ndarray, " row"]:
    values = cells.to_numpy(np.float64, na_value=np.nan)
    if not str(cells.dtype).lower().startswith("float32"):
        return values
    # A single-precision 0.15 widens to 0.150000006, which would fail a class limit of 0.15.
    written = significant(values, 7)
    return np.where(written.astype(np.float32) == values, written, values)


def _all_plain(cells: pd.Series) -> Float64[np.ndarray, " row"] | None:
    if not isinstance(cells.dtype, pd.StringDtype):
        return None
    try:
        pc.cast(pa.array(cells.iloc[:1000]), pa.float64())  # failing is slow, so fail early
        return pc.cast(pa.array(cells), pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def _number_in(text: str) -> re.Match[str] | None:
    if parts := _NUMBER.fullmatch(text):
        return parts
    respelled = (found.expand(usual) for written, usual in _RESPELLINGS if (found := written.fullmatch(text)))
    return _NUMBER.fullmatch(next(respelled, ""))


def _parse(text: str, mark: str) -> tuple[float, int, bool]:
    """A cell's value, its sign as a bound, and whether it is a stray word."""
    if parts := _number_in(text):
        other = "," if mark == "." else "."
        for each in (other, mark) if parts["power"] and other in parts["digits"] else (mark, other):
            if _WRITTEN_WITH[each].fullmatch(parts["digits"]):
                digits = re.sub(f"[^0-9{each}]", "", parts["digits"]).replace(each, ".")
                below = parts["bound"] in ("<", "≤") or parts["end"] == "l"
                sign = BELOW if below else ABOVE if parts["bound"] else 0
                return float(parts["sign"] + digits + (parts["power"] or "")), sign, False
    if CELLS["missing"].fullmatch(text) and text not in ("<", ">"):
        return np.nan, 0, False
    sign = BELOW if CELLS["below"].fullmatch(text) else ABOVE if CELLS["above"].fullmatch(text) else 0
    return np.nan, sign, not sign
