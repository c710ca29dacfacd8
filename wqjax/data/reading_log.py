"""The record of what reading inferred and what it left out, so that nothing is dropped silently."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from wqjax.text import counted, some_of

NO_VALUES = "no values"
NO_READINGS = "no readings with times"
UNDECIDED = "?"


class Role(NamedTuple):
    """What a column is for, the column that it belongs to, if only one, and why it is ignored, if it is."""

    kind: str
    of: str = ""
    why: str = ""

    @classmethod
    def parse(cls, text: str) -> "Role":
        kind, _, of = text.strip().partition(" of ")
        return cls(kind.lower().removeprefix("detection "), of)

    def __str__(self) -> str:
        return f"{self.kind} of {self.of}" if self.of else self.kind


@dataclass
class ReadingLog:
    # What the user said about the files, as a reading file has it.
    instructions: dict[str, Any] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    reading_file: str = ""
    notes: list[str] = field(default_factory=list)
    # Keyed by what was counted ("row", "cell") and why it was left out.
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], str] = field(default_factory=dict)
    # The names of the columns, files and sheets left out, under the same keys.
    names: dict[tuple[str, str], dict[str, None]] = field(default_factory=dict)
    # By variable.
    indicators: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)
    # By fact, such as "latitude", and then by station.
    places: dict[str, dict[str, str]] = field(default_factory=dict)
    # Each indicator and unit that a variable came in, and the variables whose unit is given row by row.
    meanings: dict[str, dict[tuple[str, str], None]] = field(default_factory=dict)
    units_in_cells: set[str] = field(default_factory=set)
    # By column: its roles in the tables read, its role in one that was refused, and what its flags mean.
    roles: dict[str, dict[Role, None]] = field(default_factory=dict)
    refused: dict[str, Role] = field(default_factory=dict)
    flags: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def inputs(self) -> list[str]:
        """The files that no output may replace."""
        return [*self.files, *filter(None, [self.reading_file])]

    @property
    def lasting(self) -> dict[str, Any]:
        """The instructions that a saved model keeps for later exports, which will have their own year."""
        return {key: value for key, value in self.instructions.items() if key != "year"}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def leave_out(self, count: int, what: str, why: str, example: str = "") -> None:
        if count:
            self.counts[what, why] += int(count)
            self.examples.setdefault((what, why), example)

    def skip(self, name: str, what: str, why: str) -> None:
        self.names.setdefault((what, why), {})[name] = None

    def left_out(self, most_names: int | None = None) -> list[str]:
        """One line for each reason."""
        lines = []
        for (what, why), count in self.counts.items():
            example = self.examples[what, why]
            lines.append(f"{counted(count, what)}: {why}" + (f" (first: {example})" if example else ""))
        for (what, why), skipped in self.names.items():
            # A column may be empty in one year's file and filled in the next.
            if names := [name for name in skipped if why != NO_VALUES or name not in self.indicators]:
                lines.append(f"{counted(len(names), what)}: {why} ({some_of(names, most_names)})")
        return lines
