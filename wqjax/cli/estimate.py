"""`wqjax estimate`."""

from pathlib import Path
from typing import Any

import click

import wqjax
from wqjax.cli.index import non_detects_option, use_option
from wqjax.cli.options import PATH, echo_table, given, list_option, overwrite_option
from wqjax.cli.reading import Source, reading_options


@click.command()
@reading_options
@click.option("--out", type=PATH, required=True, help="The folder for the model and results.")
@list_option("--inputs", "Variables to estimate from, or month or year.  [default: all but the index's own]")
@list_option("--probe", "More inputs, such as a field probe's DO,pH.")
@list_option(
    "--split",
    "How to hold out the test samples: station, time or random.  [default: station, or time with under five]",
)
@click.option("--test-from", metavar="TIME", help="Where the split by time falls.  [default: the last fifth]")
@click.option(
    "--model",
    metavar="NAME",
    help="blend, multitask, xgboost, random-forest, adaboost, decision-tree, svr or mlp.  [default: blend]",
)
@list_option(
    "--compare",
    "Other models to test, or none; also plain-forest, smote-forest, kmeans-smote-forest.  [default: xgboost]",
)
@click.option("--select", type=int, metavar="N", help="Find the best 1 to N inputs; 0 skips it.  [default: 5]")
@click.option(
    "--sensitivity/--no-sensitivity", default=None, help="Also refit a forest without each input, which is slow."
)
@click.option(
    "--history/--no-history",
    default=None,
    help="Also use the inputs of each station's earlier samples.  [default: history]",
)
@non_detects_option
@use_option
@click.option("--config", type=PATH, help="A YAML file of settings.")
@click.option("--seed", type=int, help="For the random split and the models.  [default: 0]")
@overwrite_option
def estimate(source: Source, out: Path, config: Path | None, overwrite: bool, **flags: Any) -> None:
    """Learn the DOE index and its class from other variables; `wqjax predict` applies the model."""
    from wqjax.indices.samples import reading_for

    study = wqjax.estimate(source.read(reading_for(flags["use"])), config, out=out, overwrite=overwrite, **given(flags))
    echo_table("On the test samples:", study.metrics.drop(columns=["MSE", "note"]))
    echo_table("The best few inputs:", study.selection)
    click.echo(f"\nSee {out / 'report.html'}. Apply the model with: wqjax predict {out} FILE --out estimates.csv")
