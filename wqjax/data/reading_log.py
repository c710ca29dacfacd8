"""The record of what reading inferred and what it left out, so that nothing is dropped silently."""

from collections import Counter
from dataclasses import dataclass, field

from wqjax.text import counted, some_of

NO_VALUES = "no values"
NO_READINGS = "no readings with times"


@dataclass
class ReadingLog:
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Keyed by what was counted ("row", "cell") and why it was left out.
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[tuple[str, str], str] = field(default_factory=dict)
    # The names of the columns, files and sheets left out, under the same keys.
    names: dict[tuple[str, str], dict[str, None]] = field(default_factory=dict)
    # By variable.
    indicators: dict[str, str] = field(default_factory=dict)
    descriptions: dict[str, str] = field(default_factory=dict)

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
