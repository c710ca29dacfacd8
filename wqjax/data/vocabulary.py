"""Indicators and units, from `vocabulary.yaml`, and what a column's name says about them."""

import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.resources import files
from typing import Any

import yaml

DISSOLVED = "-dissolved"


def load_data(package: str, name: str) -> dict[str, Any]:
    """A YAML file of one of our packages."""
    text = files(package).joinpath(name).read_text(encoding="utf-8")
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def listed(text: str) -> list[str]:
    return [item.strip() for item in text.split("|") if item.strip()]


def folded(text: str) -> str:
    """Text without the differences that case, width and a keyboard's micro sign make."""
    return unicodedata.normalize("NFKC", text).casefold().replace("μ", "u").strip()


def sort_key(name: str) -> tuple[str, str]:
    return folded(name), name


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(text))


def spaced(name: str) -> str:
    """A name with its words apart, as `dissolved Oxygen` for `dissolvedOxygen`."""
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", name)


@dataclass(frozen=True)
class Unit:
    spelling: str
    kind: str
    for_pint: str


@dataclass(frozen=True)
class Indicator:
    """An entry of `vocabulary.yaml`, which explains the fields."""

    name: str
    names: str = ""
    unit: str = "mg/L"
    range: tuple[float | None, float | None] = (0.0, None)
    forms: dict[str, float] = field(default_factory=dict)
    ions: dict[str, str] = field(default_factory=dict)
    fits: tuple[float, float] | None = None
    other_unit: str = ""
    any_fraction: bool = False
    reversible: bool = False


@dataclass(frozen=True)
class Meaning:
    """`quantity` is the name without its unit, case or punctuation."""

    quantity: str
    indicator: str
    unit: str


def _unit_key(text: str) -> str:
    key = re.sub(r"[\s_.]|(?<=gram|mole)s", "", folded(_uncased(text)))
    return re.sub("(lit|met)re", r"\1er", key)


def _uncased(text: str) -> str:
    return _CASED_UNIT.sub(lambda found: _DATA["cased_units"][found[1]], text.strip())


def _words_key(parts: list[str]) -> str:
    return " ".join(sorted(set(parts) - _FILLERS))


_DATA = load_data("wqjax.data", "vocabulary.yaml")
_FILLERS = set(listed(_DATA["fillers"]))
FRACTIONS: dict[str, str] = _DATA["fractions"]
_CASED_UNIT = re.compile(rf"(?:^|(?<=[(\[_,])|(?<=\D ))({'|'.join(_DATA['cased_units'])})(?=[)\]]|$)")
_UNITS = {
    _unit_key(other): Unit(spelling, kind, for_pint)
    for kind, members in _DATA["units"].items()
    for spelling, (for_pint, others) in members.items()
    for other in [spelling, *listed(others)]
}
# A column's name often drops the slash, as in DO_mgl. It cannot where that makes another unit, as cm/s would.
_UNITS = {key.replace("/", ""): unit for key, unit in _UNITS.items() if key.find("/") > 0 and len(key) > 3} | _UNITS
_WHOLE, _SUSPENDED = (listed(_DATA[f"{part}_fractions"]) for part in ("whole", "suspended"))
INDICATORS = {name: Indicator(name, **entry) for name, entry in _DATA["indicators"].items()}
PLAUSIBLE: dict[str, float] = _DATA["plausible"]
_BY_NAME = {
    key: (entry.name, form)
    for entry in INDICATORS.values()
    for form, names in {"": f"{entry.name} | {entry.names}", **entry.ions}.items()
    for name in listed(names)
    for key in (_words_key(words(name)), "".join(words(name)))
}
_FORMS = {folded(form): form for entry in INDICATORS.values() for form in entry.forms}
_FORM_WORDS = _FORMS | {
    "nitrogen": "N",
    "phosphorus": "P",
    "nitrate": "NO3",
    "nitrite": "NO2",
    "calcium carbonate": "CaCO3",
}
_STATED_FORM = re.compile(rf"(?:(?<=[\W_])as[ _]?|(?<=g/l)[ -]+)({'|'.join(_FORM_WORDS)})(?![^\W_])|以(n|p)计")
_FORM_IN_UNIT = re.compile(rf"(?<![a-z])([mun]?g)[ {{(-]?(?!mg)({'|'.join(_FORMS)})(?:-([np]))?[}})]?\s?/\s?l\b")
_OWN_FORM = re.compile(r"(?<=g)[({][a-z]{1,2}[)}](?=/l)")  # as in µg(Pb)/L
# "Nitrogen as Nitrate (NO3)" is nitrate, weighed as its nitrogen.
_NITROGEN_AS = re.compile(r"^nitrogen,? as (nitrate|nitrite|ammonia|ammonium|total)\b( ?\(n[oh]\d\))?")
_SERIAL_NUMBER = re.compile(r"\([^()]*s/n[^()]*\)|\(\d{4,}\)|^ch:\s?\d+\s?-")
_NEGATIVE_POWER = re.compile(r"(?i)(?<=\w)[\s._·*]+(l|[cd]?m|s|100\s?ml)\^?[-−]([13])(?!\d)")
_BRACKETS = re.compile(r"[(\[{]([^()\[\]{}]*)[)\]}]")


def _without_powers(text: str) -> str:
    """`mg N L-1` as `mg N/L`, and `mg m-3` as `mg/m3`."""
    return _NEGATIVE_POWER.sub(lambda found: f"/{found[1]}{found[2].strip('1')}", text)


def find_unit(text: str) -> Unit | None:
    # The slash may be written as in g_L or g L-1.
    slashed = re.sub(r"^([^\s_./]+)[\s_.]([^\s_./]+?)(-1)?$", r"\1/\2", _without_powers(text.strip()))
    return _UNITS.get(_unit_key(slashed)) or _UNITS.get(_unit_key(text))


def find_indicator(name: str | None) -> Indicator | None:
    return INDICATORS.get((name or "").removesuffix(DISSOLVED))


def split_form(unit: str) -> tuple[str, str]:
    """`mg/L as NH4` as its unit and its chemical form, which is empty where none is stated."""
    rest, form = _take_form(f" {_without_powers(folded(_uncased(unit)))}")
    known = find_unit(rest)
    return (known.spelling, form) if known else (unit.strip(), "")


@lru_cache(maxsize=50_000)
def interpret(name: str, unit: str = "") -> Meaning:
    """What a variable is, from its name and any unit given beside it."""
    text = _NITROGEN_AS.sub(r"\1 nitrogen", _SERIAL_NUMBER.sub(" ", folded(_uncased(name))))
    # A letter that is said to have no unit, such as a logger's quality, Q ().
    is_unitless_letter = re.fullmatch(r"\w ?\((none)?\)", f"{text}({unit})" if unit == "none" else text)
    text, form = _take_form(re.sub(r"(?<=[(\[])(in|en) (?=\S)", "", _without_powers(text)))
    text, unit_in_name = _take_unit(text)
    unit, form_in_unit = split_form(unit or unit_in_name)
    indicator, implied_form = _recognise(text)
    if not indicator and spaced(name) != name and (apart := interpret(spaced(name), unit)).indicator:
        return Meaning(" ".join(words(text)), apart.indicator, apart.unit)
    if is_unitless_letter:
        indicator = ""
    form = form_in_unit or form or implied_form
    return Meaning(" ".join(words(text)) or folded(name), *in_unit(indicator, f"{unit} as {form}" if form else unit))


def in_unit(indicator: str, unit: str) -> tuple[str, str]:
    """The indicator that holds in a unit, if any does, and the unit as wqjax spells it."""
    entry, bare = find_indicator(indicator), unit.partition(" as ")[0]
    # Lead as Pb, or cyanide as CN, is the only way that they are reported.
    unit, form = split_form(bare if entry and not entry.forms and find_unit(bare) else unit)
    if indicator in ("DO", "DO-sat") and re.search("%|percent|sat", folded(unit)):
        indicator, unit = "DO-sat", "%"
    if entry := find_indicator(indicator):
        given, usual = find_unit(unit), find_unit(entry.unit)
        if unit and given and usual and given.kind != usual.kind:
            indicator = ""  # such as an electrode's millivolts, or chlorophyll as fluorescence
        elif form == next(iter(entry.forms), form):
            form = ""
    return indicator, f"{unit} as {form}".strip() if form else unit


def in_fraction(indicator: str, fraction: str) -> tuple[str, bool]:
    """The indicator of one fraction, if it has one, and whether that is other than what the bare name means."""
    entry, parts = find_indicator(indicator), [word for word in words(fraction) if word not in _WHOLE]
    kinds = {FRACTIONS.get(word, word) for word in parts} - {"total"}
    # Only matter in the water has fractions.
    if not kinds or (entry and not entry.unit.endswith("g/L")):
        return indicator, False
    if any(word in folded(fraction) for word in _SUSPENDED):
        return indicator * (indicator in ("SS", "suspended-sediment")), True
    if not entry or not (kinds == {"dissolved"} or parts == ["d"]):
        return "", True
    return entry.name + DISSOLVED * (not entry.any_fraction), True


def _take_form(text: str) -> tuple[str, str]:
    if found := _STATED_FORM.search(text):
        return _STATED_FORM.sub(" ", text), _FORM_WORDS[found[1] or found[2]]
    if found := _FORM_IN_UNIT.search(text):
        return _FORM_IN_UNIT.sub(r"\1/l", text), _FORMS[found[3] or found[2]]
    return _OWN_FORM.sub("", text), ""


def _take_unit(text: str) -> tuple[str, str]:
    """The name without its unit, and the unit: in brackets, or else the longest ending that is one."""
    for bracket in _BRACKETS.finditer(text):
        rest = f"{text[: bracket.start()]} {text[bracket.end() :]}"
        if bracket[1].strip() and (unit := find_unit(bracket[1])):
            return _take_unit(rest)[0], unit.spelling
        if "/" in bracket[1]:
            return rest, bracket[1].strip()
    plain = _BRACKETS.sub(" ", text).rstrip(" ,")
    for edge in re.finditer(r"(?<=\S)[\s,_/-]+|(?<=\w)(?=[%°])", plain[:300]):
        ending = plain[edge.end() :]
        # A lone letter ends too many names (vitamin C, 105 C) to be a unit unless the rest is a temperature.
        doubtful = len(ending) == 1 and ending in "cfk" and "temperature" not in _recognise(plain[: edge.start()])[0]
        is_reference = re.search(r"(@|\bat)\s?\d+$", plain[: edge.start()])  # as in "at 25 °C"
        if (unit := find_unit(ending)) and not doubtful and not is_reference:
            return " ".join([plain[: edge.start()], *(found[0] for found in _BRACKETS.finditer(text))]), unit.spelling
    return text, ""


def _recognise(text: str) -> tuple[str, str]:
    """The indicator that a name without its unit means, and the chemical form that it implies."""
    parts = words(text)
    if found := _BY_NAME.get(_words_key(parts)) or _BY_NAME.get("".join(parts)):
        return found
    fractions = {FRACTIONS.get(part) for part in parts}
    if found := _BY_NAME.get(_words_key([part for part in parts if part not in FRACTIONS])):
        apart = "dissolved" in fractions and not INDICATORS[found[0]].any_fraction
        return found[0] + DISSOLVED * apart, found[1]
    # A name with its abbreviation, as in "Chemical oxygen demand (COD)".
    if bracket := _BRACKETS.search(text):
        outer = _recognise(text.replace(bracket[0], " "))
        if outer[0] == _recognise(bracket[1])[0]:
            return outer
    return "", ""
