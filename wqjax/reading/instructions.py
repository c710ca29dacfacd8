"""The reading file: what the user says about their files, over anything that wqjax would infer."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

import pydantic

from wqjax.data.reading_log import NO_VALUES, UNDECIDED, ReadingLog, Role
from wqjax.data.vocabulary import INDICATORS, find_indicator, folded
from wqjax.reading.cells.clocks import find_zone
from wqjax.reading.formats import ROLES
from wqjax.settings import Settings

ROLE_KINDS = (*(kind for kind in ROLES if kind != "place"), "position", "sign", "quality", "detail", "ignored")
FlagMeaning = Literal["below", "above", "rejected", "control", "not water", "kept"]
# YAML reads a column called 2019, or the flag 1, as a number.
_NUMBERS_AS_TEXT = pydantic.ConfigDict(coerce_numbers_to_str=True)
_SECTIONS = ("columns", "variables", "flags")
_MOST_CODES = 30


class Described(Settings):
    """An empty `indicator` says that the variable is none of wqjax's."""

    indicator: str | None = None
    unit: str | None = None

    @pydantic.field_validator("indicator")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        if name and not find_indicator(name):
            raise ValueError(f"{name!r} is not an indicator. Choose from {', '.join(INDICATORS)}.")
        return name


class Instructions(Settings):
    """Anything left out is inferred. `docs/your-data.md` explains each key."""

    model_config = _NUMBERS_AS_TEXT
    # A table of stations, whose rows may hold nothing but words.
    timeless: ClassVar[bool] = False

    columns: dict[str, str] = pydantic.Field(default_factory=dict)
    variables: dict[str, Described] = pydantic.Field(default_factory=dict)
    flags: dict[str, dict[str, FlagMeaning]] = pydantic.Field(default_factory=dict)
    units: dict[str, str] = pydantic.Field(default_factory=dict)
    # Unlike those of `columns`, these columns must be in every table.
    station: str | None = None
    time: str | None = None
    variable_column: str | None = None
    value_column: str | None = None
    time_zone: str | None = None
    year: int | None = None
    dayfirst: bool | None = None
    date_format: str | None = None
    decimal: Literal["point", "comma", ".", ","] | None = None
    encoding: str | None = None
    header_row: int | None = pydantic.Field(default=None, ge=0)
    column_names: tuple[str, ...] = ()
    fill_down: tuple[str, ...] = ()

    @pydantic.field_validator("columns")
    @classmethod
    def _are_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for name, text in columns.items():
            if Role.parse(text).kind not in ROLE_KINDS:
                raise ValueError(f"{name!r} has the role {text!r}. Choose from {', '.join(ROLE_KINDS)}.")
        return columns

    @pydantic.field_validator("time_zone")
    @classmethod
    def _is_zone(cls, name: str | None) -> str | None:
        if name is not None and find_zone(name) is None:
            raise ValueError(f"{name!r} is not a time zone. Give one such as Europe/London or UTC+08:00.")
        return name

    @property
    def decimal_mark(self) -> str | None:
        return {"point": ".", "comma": ","}.get(self.decimal or "", self.decimal)

    def about(self, *names: str) -> Described | None:
        """What is said of a variable, under the first of its names that has an entry."""
        entries = {folded(name): entry for name, entry in self.variables.items()}
        return next(filter(None, (self.variables.get(name) or entries.get(folded(name)) for name in names)), None)

    def for_any_file(self) -> dict[str, Any]:
        """The same as a reading file has it, which demands no column."""
        kept = self.model_dump(mode="json", exclude_defaults=True)
        named = {"station": "station", "variable_column": "variable", "value_column": "value"}
        columns = {kept.pop(key): role for key, role in named.items() if key in kept}
        if time := kept.pop("time", None):
            columns |= dict(zip(time.split(",", 1), ("time", "clock"), strict=False)) | {time: "time"}
        return kept | ({"columns": self.columns | columns} if columns else {})


ReadingFile = Instructions | Mapping[str, Any] | str | Path | None


def draft(reading_log: ReadingLog) -> str:
    """A reading file that says how the files were read, as far as they were."""
    options = {key: value for key, value in reading_log.instructions.items() if key not in _SECTIONS}
    lines = [
        "# How wqjax reads these files. Correct it, and pass it to any command with --reading.",
        *(f"{key}: {_quoted(value)}" for key, value in options.items()),
        *["# time_zone: Europe/London"] * ("time_zone" not in options),
        "",
        "# Roles: station, position, depth, time, clock, sample, variable, value, unit, sign, limit, quality, ignored.",
        '# A column that belongs to one other says so, as in "sign of TP".',
        *_section("columns", _column_lines(reading_log)),
        "",
        *_section("variables", _variable_lines(reading_log)),
        "",
        "# What each flag means: below, above, rejected, control, not water or kept.",
        *_section("flags", _flag_lines(reading_log)),
    ]
    return "\n".join(lines) + "\n"


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _section(key: str, entries: Iterator[str]) -> list[str]:
    lines = [f"  {entry}" for entry in entries]
    return [f"{key}:" if any(not line.startswith("  #") for line in lines) else f"# {key}:", *lines]


def _column_lines(reading_log: ReadingLog) -> Iterator[str]:
    for name in reading_log.roles | reading_log.refused:
        roles = [*reading_log.roles.get(name, ()), reading_log.refused.get(name, Role(""))]
        found = [role for role in roles if role.kind and role.why != NO_VALUES]
        found = [role for role in found if role.kind == UNDECIDED] or found
        # An entry would hold for every table, and for a column that a later export fills.
        if len(set(map(str, found))) != 1:
            yield f"# {_quoted(name)}: {' or '.join(map(str, found)) or 'ignored'}"
        else:
            yield f"{_quoted(name)}: {_quoted(str(found[0]))}" + f"  # {found[0].why}" * bool(found[0].why)


def _variable_lines(reading_log: ReadingLog) -> Iterator[str]:
    for name, meanings in reading_log.meanings.items():
        (indicator, unit), *others = meanings
        entry = f"{_quoted(name)}: {{indicator: {_quoted(indicator)}"
        if others:
            yield f"# {entry}}}  # in {', '.join(unit or 'no unit' for _, unit in meanings)}"
        elif name in reading_log.units_in_cells:  # a later export may use another
            yield f"{entry}}}  # in {unit or 'no unit'}, as its rows say"
        else:
            yield f"{entry}, unit: {_quoted(unit)}}}"


def _flag_lines(reading_log: ReadingLog) -> Iterator[str]:
    for name, meanings in reading_log.flags.items():
        telling = sorted(meanings.items(), key=lambda entry: entry[1] == "kept")[:_MOST_CODES]
        if telling:
            yield f"{_quoted(name)}: {_quoted(dict(telling))}"
