"""The names and spellings of `formats.yaml`, ready to match."""

import re
from functools import lru_cache

from wqjax.data.vocabulary import folded, listed, load_data, words

FORMATS = load_data("wqjax.reading", "formats.yaml")
DEFINITIONS = load_data("wqjax.reading", "definitions.yaml")


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.VERBOSE)


@lru_cache(maxsize=50_000)
def name_key(name: str) -> str:
    """A column's name without case, punctuation, or a remark such as `(MM/DD/YYYY)` or `, GMT-04:00`."""
    return "".join(words(re.sub(r"(?<=.)([(\[,]|[\s_](utc|gmt|local)\b).*", "", folded(name))))


def keys_of(names: str) -> list[str]:
    return [name_key(name) for name in listed(names)]


ROLES = {role: keys_of(names) for role, names in FORMATS["roles"].items()}
NAMES = {kind: pattern(text) for kind, text in FORMATS["names"].items()}
MONTH = f"(?:{'|'.join(FORMATS['months'].values())})"
CELLS = {kind: pattern(text) for kind, text in FORMATS["cells"].items()}
