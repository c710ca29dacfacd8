"""`wqjax estimate`."""

from pathlib import Path
from typing import Any

import click

from wqjax.cli.index import non_detects_option, use_option
from wqjax.cli.options import list_option
from wqjax.cli.reading import Source, reading_options

CHECKPOINTS, REPORT = "checkpoints", "report.html"


@click.command()
@reading_options
@click.option("--out", type=click.Path(path_type=Path), required=True, help="The folder for the model and results.")
@list_option("--inputs", "Variables to estimate from, or month or year.  [default: all but the index's own]")
@list_option("--probe", "More inputs, such as a field probe's DO,pH.")
@list_option(
    "--split",
    "Test on samples held out by station, time or at random.  [default: station, or time with under five]",
)
@click.option("--test-from", metavar="TIME", help="Where the split by time falls.  [default: the last fifth]")
@click.option(
    "--model",
    help="blend, multitask, xgboost, random-forest, adaboost, decision-tree, svr or mlp.  [default: blend]",
)
@list_option(
    "--compare",
    "Other models to test, or none; also plain-forest, smote-forest, kmeans-smote-forest."
    "  [default: random-forest,smote-forest]",
)
@click.option("--select", type=int, metavar="N", help="Find the best 1 to N inputs; 0 skips it.  [default: 5]")
@click.option("--sensitivity/--no-sensitivity", default=None, help="Refit a forest without each input.")
@click.option(
    "--history/--no-history",
    default=None,
    help="Also use the inputs of each station's earlier samples.  [default: history]",
)
@non_detects_option
@use_option
@click.option("--config", type=click.Path(dir_okay=False, path_type=Path), help="A YAML file of settings.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--overwrite", is_flag=True, help="Replace another run in --out.")
def estimate(source: Source, out: Path, config: Path | None, overwrite: bool, **flags: Any) -> None:
    """Learn the DOE index and its class from other variables; `wqjax predict` applies the model."""
    from wqjax.indices.estimation import study
    from wqjax.indices.estimation.model import KIND, MODEL_FOLDER
    from wqjax.indices.estimation.settings import EstimateSettings
    from wqjax.report.indices import write_estimate_report
    from wqjax.storage.files import write_table
    from wqjax.storage.run_folder import fingerprint, open_run

    settings = EstimateSettings.resolve(config, {name: value for name, value in flags.items() if value is not None})
    observations = source.read()
    plan = study.plan(observations, settings)
    with open_run(
        out,
        kind=KIND,
        settings=settings.model_dump(mode="json"),
        data_fingerprint=fingerprint(observations.table),
        outputs=[MODEL_FOLDER, CHECKPOINTS, REPORT, *(f"{name}.csv" for name in study.TABLES)],
        overwrite=overwrite,
    ) as run:
        if run.finished:
            click.echo(f"The run in {out} is finished: see {out / REPORT}")
            return
        results = study.carry_out(plan, out / CHECKPOINTS)
        results.model.write(out / MODEL_FOLDER)
        for name in study.TABLES:
            if not (table := getattr(results, name)).empty:
                write_table(table, out / f"{name}.csv")
        write_estimate_report(results, out / REPORT)
        run.finish()
    for table in (results.metrics.drop(columns="note"), results.selection):
        if not table.empty:
            click.echo("\n" + table.to_string(index=False, na_rep="", float_format="{:.3f}".format))
    click.echo(f"\nSee {out / REPORT}. Apply the model with: wqjax predict {out} FILE --out estimates.csv")
