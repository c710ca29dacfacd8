"""`wqjax inspect`."""

from pathlib import Path

import click

from wqjax.cli.reading import Source, reading_options


@click.command()
@reading_options
@click.option("--step", metavar="STEP", help="The time step, such as 15min, 4h, 7D or 1M.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="Write the tidy table to this CSV file.")
@click.option("--overwrite", is_flag=True, help="Replace an --out file that holds something else.")
def inspect(source: Source, step: str | None, out: Path | None, overwrite: bool) -> None:
    """Say what the files hold, and what was left out and why."""
    from wqjax.data.inspection import describe
    from wqjax.storage.files import write_table

    observations = source.read(quiet=True)
    click.echo(describe(observations, step))
    if out:
        write_table(observations.table, out, overwrite=overwrite)
        click.echo(f"\nWrote {out}")
