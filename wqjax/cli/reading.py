"""The FILE... argument and the reading flags, shared by every command that takes data."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wqjax.cli.options import PATH

if TYPE_CHECKING:
    from wqjax.data import Observations


def pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    if not all("=" in pair for pair in given):
        raise click.BadParameter(f"write {option.metavar}.")
    return dict(pair.rsplit("=", 1) for pair in given) or None


_OPTIONS = {
    "reading": click.option(
        "--reading", type=PATH, metavar="FILE", help="A reading file, as `inspect --write-reading` writes it."
    ),
    "columns": click.option(
        "--role",
        "columns",
        multiple=True,
        callback=pairs,
        metavar="COLUMN=ROLE",
        help='What a column is: station, depth, sample, value, "sign of TP", ignored... Repeatable.',
    ),
    "units": click.option(
        "--unit", "units", multiple=True, callback=pairs, metavar="VARIABLE=UNIT", help="A variable's unit. Repeatable."
    ),
    "codes": click.option(
        "--flag",
        "codes",
        multiple=True,
        callback=pairs,
        metavar="COLUMN:CODE=MEANING",
        help="What a code in a column of flags means: below, above, rejected or kept. Repeatable.",
    ),
    "time_zone": click.option(
        "--time-zone", metavar="NAME", help="The zone of the file's clock, such as Europe/London."
    ),
    "station": click.option("--station", metavar="COLUMN", help="The column that names the station."),
    "time": click.option("--time", metavar="COLUMN", help="The column of times, or DATE,TIME for two columns."),
    "year": click.option(
        "--year",
        type=click.IntRange(1800, 2200),
        metavar="YEAR",
        help="The year in which times without one begin.",
    ),
    "dayfirst": click.option("--dayfirst/--monthfirst", default=None, help="How to read a date such as 01/02/2024."),
    "decimal": click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where 1,234 could be either.",
    ),
    "encoding": click.option("--encoding", metavar="NAME", help="The encoding of text files, if misjudged."),
    "variable_column": click.option(
        "--variable-column", metavar="COLUMN", help="The column that names the variable in a long table."
    ),
    "value_column": click.option("--value-column", metavar="COLUMN", help="The column of values in a long table."),
}


@dataclass(frozen=True)
class Source:
    files: tuple[Path, ...]
    options: dict[str, Any]

    def read(self, beneath: dict[str, Any] | None = None, **options: Any) -> "Observations":
        """The flags go over the reading file, and both over whatever is `beneath`."""
        from wqjax.reading import read_observations

        keys = dict(self.options)
        keys["variables"] = {name: {"unit": unit} for name, unit in (keys.pop("units") or {}).items()}
        keys["flags"] = {}
        for marker, meaning in (keys.pop("codes") or {}).items():
            column, _, code = marker.rpartition(":")
            keys["flags"].setdefault(column, {})[code] = meaning
        return read_observations(list(self.files), beneath=beneath, **keys, **options)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add FILE... and the reading flags to a command, which receives them as one keyword, `source`."""

    @functools.wraps(command)
    def with_source(*arguments: Any, files: tuple[Path, ...], **keywords: Any) -> Any:
        options = {name: keywords.pop(name) for name in _OPTIONS}
        return command(*arguments, source=Source(files, options), **keywords)

    decorated: Callable[..., Any] = with_source
    for option in reversed(_OPTIONS.values()):
        decorated = option(decorated)
    files = click.argument("files", nargs=-1, required=True, metavar="FILE...", type=click.Path(path_type=Path))
    return files(decorated)
