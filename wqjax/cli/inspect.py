"""`wqjax inspect`."""

from pathlib import Path

import click

from wqjax.cli.options import PATH, overwrite_option, step_option
from wqjax.cli.reading import Source, reading_options
from wqjax.errors import InputError


@click.command()
@reading_options
@step_option
@click.option("--out", type=PATH, help="Write the tidy table to this CSV file.")
@click.option(
    "--write-reading",
    "reading_out",
    type=PATH,
    metavar="FILE",
    help="Write how the files were read, even if they are refused, as YAML to correct and pass back with --reading.",
)
@overwrite_option
def inspect(source: Source, step: str | None, out: Path | None, reading_out: Path | None, overwrite: bool) -> None:
    """Say what the files hold, and what was left out and why."""
    from wqjax.data.reading_log import ReadingLog
    from wqjax.reading.inspection import describe
    from wqjax.reading.instructions import draft
    from wqjax.storage.files import write_table
    from wqjax.storage.outputs import writing_outputs

    reading_log = ReadingLog()

    def write_reading(drafts: dict[str, Path]) -> None:
        if reading_out:
            drafts["write-reading"].write_text(draft(reading_log), encoding="utf-8")

    try:
        observations = source.read(quiet=True, reading_log=reading_log)
    except InputError as refusal:
        if not reading_out or not (reading_log.roles or reading_log.refused):
            raise
        with writing_outputs(
            [*reading_log.inputs, *source.files], overwrite, **{"write-reading": reading_out}
        ) as drafts:
            write_reading(drafts)
        raise InputError(f"{refusal} Or correct {reading_out}, and add --reading {reading_out}.") from None
    with writing_outputs(reading_log.inputs, overwrite, out=out, **{"write-reading": reading_out}) as drafts:
        click.echo(describe(observations, step))
        write_reading(drafts)
        if out:
            write_table(observations.table, drafts["out"])
    for path in filter(None, (out, reading_out)):
        click.echo(f"\nWrote {path}")
