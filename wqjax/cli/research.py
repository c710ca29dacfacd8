"""`wqjax train`, `benchmark` and `select`."""

from pathlib import Path
from typing import Any

import click

import wqjax
from wqjax.cli.options import PATH, echo_table, given, list_option, overwrite_option, step_option
from wqjax.cli.reading import Source, reading_options

OUT_HELP = "The run folder. The same command resumes it; more seeds, models or grid points add to it."


@click.command()
@click.argument("config", type=PATH, metavar="CONFIG.yaml")
@click.argument("assignments", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--out", type=PATH, required=True, help=OUT_HELP)
@overwrite_option
def train(config: Path, assignments: tuple[str, ...], out: Path, overwrite: bool) -> None:
    """Run an experiment of models, seeds and a grid, and rank the results.

    \b
    With `models: [ridge, "gated-hidden:mlp"]` in study.yaml, for example:
    wqjax train study.yaml data=exports/ seeds=3 horizon=4 --out study
    """
    from wqjax.settings import parse_assignments

    findings = wqjax.train(config, parse_assignments(assignments), out=out, overwrite=overwrite)
    echo_table("Errors are ratios to persistence; lower is better:", findings.brief)
    click.echo(f"\nSee {out / 'ranking.csv'} and {out / 'report.html'}")


@click.command()
@click.argument("tasks", type=PATH)
@click.argument("assignments", nargs=-1, metavar="[KEY=VALUE]...")
@list_option("--models", "As for --model, or quantile-xgboost, chronos-2, neuralforecast.  [default: wqjax's]")
@click.option("--forecasts", multiple=True, metavar="[NAME=]PATH", help="Score a CSV file, or a folder of TASK.csv.")
@click.option("--config", type=PATH, help="An experiment's YAML file, for models with settings of their own.")
@click.option("--seeds", type=click.IntRange(1), help="How many for each model.  [default: 1]")
@click.option("--earlier", is_flag=True, default=None, help="Drop each test period; test on the last quarter left.")
@click.option("--downstream", "use_downstream", is_flag=True, help="Tell the models the tasks' `downstream`.")
@click.option("--isolate", is_flag=True, help="Start each model in a new process, for times and memory to publish.")
@click.option("--index", is_flag=True, help="Compare the estimators of the index, on the samples in TASKS.")
@click.option("--out", type=PATH, required=True, help=OUT_HELP)
@overwrite_option
def benchmark(
    tasks: Path, assignments: tuple[str, ...], forecasts: tuple[str, ...], config: Path | None, out: Path, **flags: Any
) -> None:
    """Run every model on every task in a folder, and rank them over all.

    TASKS holds a JSON file for each task, or else a table for each. For example:

    \b
    wqjax benchmark tasks/ --models gated-hidden:mlp,ridge,quantile-xgboost --out suite
    """
    from wqjax.settings import parse_assignments

    theirs = {}
    for text in forecasts:
        name, _, path = ("", "", text) if Path(text).exists() or "=" not in text else text.partition("=")
        if (name := name or Path(path).stem) in theirs:
            raise click.UsageError(f"Two --forecasts are called {name}. Name each, as in NAME={path}.")
        theirs[name] = path
    findings = wqjax.benchmark(tasks, config, parse_assignments(assignments), forecasts=theirs, out=out, **given(flags))
    reference = "the training mean" if flags["index"] else "persistence"
    echo_table(f"Errors are ratios to {reference}; lower is better:", findings.brief)
    echo_table("Over all tasks:", findings.brief_overall)
    click.echo(f"\nSee {out / 'tasks.csv'} and {out / 'report.html'}")


@click.command()
@reading_options
@click.option("--target", metavar="NAME", help="The variable to forecast.  [default: each in turn]")
@click.option("--information", type=click.Choice(["cv", "entropy"]), help="Each input's own weight.  [default: cv]")
@click.option("--threshold", type=click.FloatRange(0, 1), help="The least weight that is selected.  [default: 0.01]")
@step_option
@click.option("--out", type=PATH, help="A folder for weights.csv and a report with the heat map.")
@overwrite_option
def select(source: Source, **flags: Any) -> None:
    """Rank the inputs for a target by comprehensive weight."""
    echo_table("Weight = information weight × |Pearson r|:", wqjax.select(source.read(), **given(flags)))
