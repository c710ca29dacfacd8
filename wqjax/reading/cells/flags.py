"""What the codes in a column of flags mean, by the definitions of each format."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from wqjax.data.vocabulary import folded, words
from wqjax.reading.formats import CELLS, DEFINITIONS, pattern

KEPT = "kept"
LEFT_OUT = {
    "rejected": "flagged as bad or rejected",
    "control": "blanks and other quality-control samples",
    "not water": "not samples of water",
}


class Scheme(NamedTuple):
    column: re.Pattern[str]
    meanings: dict[str, re.Pattern[str]]
    last: bool


def _scheme(entry: dict[str, Any]) -> Scheme:
    meanings = {meaning: pattern(entry[meaning]) for meaning in (*LEFT_OUT, "below", "above") if meaning in entry}
    return Scheme(pattern(entry.get("column", ".*")), meanings, entry.get("last", False))


_SCHEMES = {group: [_scheme(entry) for entry in DEFINITIONS[group]] for group in ("flags", "samples")}


@lru_cache(maxsize=50_000)
def schemes_for(name: str, group: str = "flags") -> list[Scheme]:
    """The schemes of a group in `definitions.yaml` that hold for a column."""
    key = "".join("nondetect" if word == "nd" else word for word in words(name))
    found = [scheme for scheme in _SCHEMES[group] if scheme.column.fullmatch(key)]
    return found[: next((count for count, scheme in enumerate(found, 1) if scheme.last), None)]


def read_flags(texts: Iterable[str], schemes: list[Scheme], told: Mapping[str, str]) -> dict[str, str]:
    """The meaning of each text that is not blank. `told` has the user's own, by code."""
    told = {folded(code): meaning for code, meaning in told.items()}
    return {text: _meaning(folded(text), schemes, told) for text in texts if text}


def is_bound(text: str) -> bool:
    """Whether a cell marks a bound in any column at all, which `U` and `left` do not."""
    return bool(CELLS["sign"].fullmatch(folded(text)))


def _meaning(text: str, schemes: list[Scheme], told: dict[str, str]) -> str:
    if text in told:
        return told[text]
    # NERRS explains a flag by the code after it, so the two stay together.
    codes = [text.removesuffix(".0")] if text.startswith("<-4>") else _codes(text.removesuffix(".0"))
    found = {told.get(code) or _defined(code, schemes) for code in codes}
    return next((meaning for meaning in (*LEFT_OUT, "below", "above") if meaning in found), KEPT)


def _codes(text: str) -> list[str]:
    """The items of a list such as `P:<` or `A <`. Words apart are a remark, so `left bank` censors nothing."""
    items = [item.strip() for item in re.split(r"[,;:()\[\]'\"]", text)]
    are_codes = all(len(code) < 3 or code[0] in "<([" for code in text.split())
    return items + text.split() * are_codes


def _defined(code: str, schemes: list[Scheme]) -> str:
    return next((name for scheme in schemes for name, cell in scheme.meanings.items() if cell.fullmatch(code)), KEPT)
