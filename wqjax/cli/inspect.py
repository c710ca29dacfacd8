"""`wqjax inspect`."""

from pathlib import Path

import click

from wqjax.cli.options import PATH, overwrite_option, step_option
from wqjax.cli.reading import Source, reading_options


@click.command()
@reading_options
@step_option
@click.option("--out", type=PATH, help="Write the tidy table to this CSV file.")
@overwrite_option
def inspect(source: Source, step: str | None, out: Path | None, overwrite: bool) -> None:
    """Say what the files hold, and what was left out and why."""
    from wqjax.reading.inspection import describe
    from wqjax.storage.files import write_table
    from wqjax.storage.outputs import writing_outputs

    observations = source.read(quiet=True)
    with writing_outputs(observations.reading_log.files, overwrite, out=out) as drafts:
        click.echo(describe(observations, step))
        if out:
            write_table(observations.table, drafts["out"])
    if out:
        click.echo(f"\nWrote {out}")
