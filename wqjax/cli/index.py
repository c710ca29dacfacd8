"""`wqjax index`."""

from pathlib import Path
from typing import Any

import click

import wqjax
from wqjax.cli.options import PATH, given, overwrite_option
from wqjax.cli.reading import Source, pairs, reading_options

non_detects_option = click.option(
    "--non-detects",
    type=click.Choice(["limit", "half", "zero"]),
    help="What a value such as <0.1 counts as.  [default: limit]",
)
use_option = click.option(
    "--use",
    multiple=True,
    callback=pairs,
    metavar="INDICATOR=COLUMN",
    help="The column that holds an indicator, where its name does not say. Repeatable.",
)


@click.command()
@reading_options
@click.option(
    "--scheme",
    type=click.Choice(["doe", "gb3838", "ccme"]),
    required=True,
    help="Malaysia's index, China's classes, or Canada's index against your own objectives.",
)
@click.option("--out", type=PATH, required=True, help="The CSV to write.")
@click.option("--report", type=PATH, help="An HTML page to write too: classes by station over time.")
@overwrite_option
@non_detects_option
@use_option
@click.option("--pressure", type=float, help="Air pressure in atmospheres, for oxygen saturation.  [default: 1]")
@click.option("--rounding", type=click.Choice(["none", "official"]), help="DOE: round as the department does.")
@click.option("--water-body", type=click.Choice(["river", "lake"]), help="GB 3838: which limits.  [default: river]")
@click.option("--with-tn", is_flag=True, default=None, help="GB 3838: let total nitrogen set a lake's class.")
@click.option(
    "--objective",
    "--limit",
    "texts",
    metavar="LIMIT",
    multiple=True,
    help='CCME: such as "DO>=5" or "Pb<=4 ug/L". Repeatable.',
)
@click.option(
    "--objectives",
    "objectives_file",
    type=PATH,
    help="CCME: a CSV file with the columns variable, lower, upper, unit and perhaps station.",
)
@click.option(
    "--period",
    type=click.Choice(["year", "quarter", "month", "all"]),
    help="CCME: the span of each index.  [default: year]",
)
def index(
    source: Source,
    out: Path,
    report: Path | None,
    overwrite: bool,
    texts: tuple[str, ...],
    objectives_file: Path | None,
    **flags: Any,
) -> None:
    """Give each sample its index and class (CCME: each station and period)."""
    from wqjax.indices.samples import reading_for

    objectives = [*texts, objectives_file] if objectives_file else texts
    scores = wqjax.score(
        source.read(reading_for(flags["use"])),
        objectives=objectives,
        out=out,
        report=report,
        overwrite=overwrite,
        **given(flags),
    )

    counts = scores["class"].value_counts(sort=False)
    click.echo("Classes: " + ", ".join(f"{name} {count:,}" for name, count in counts.items()) + ".")
    if unscored := scores["index"].isna().sum():
        click.echo(f"{unscored:,} of {len(scores):,} rows got no index.")
    for column in ("reason", "censored", "note"):
        if column in scores and (flagged := (scores[column] != "").sum()):
            click.echo(f"The column {column!r} flags {flagged:,} of {len(scores):,} rows.")
    click.echo(f"Wrote {out}" + f" and {report}" * bool(report))
