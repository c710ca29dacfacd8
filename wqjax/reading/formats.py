"""The names and spellings of `formats.yaml`, ready to match, and the user's overrides."""

import re
from dataclasses import dataclass
from functools import lru_cache

from wqjax.data.vocabulary import folded, listed, load_data, words

FORMATS = load_data("wqjax.reading", "formats.yaml")


@dataclass(frozen=True)
class Options:
    """What the user said about the files. Anything left as None is inferred."""

    station: str | None = None
    time: str | None = None
    variable_column: str | None = None
    value_column: str | None = None
    year: int | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    timeless: bool = False  # a table of stations, whose rows may hold nothing but words


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.VERBOSE)


@lru_cache(maxsize=50_000)
def name_key(name: str) -> str:
    """A column's name without case, punctuation, or a remark such as `(MM/DD/YYYY)` or `, GMT-04:00`."""
    return "".join(words(re.sub(r"(?<=.)([(\[,]|[\s_](utc|gmt|local)\b).*", "", folded(name))))


def keys_of(names: str) -> list[str]:
    return [name_key(name) for name in listed(names)]


ROLES = {role: keys_of(names) for role, names in FORMATS["roles"].items()}
