"""The command line: parse, call the library, print.

Commands import the library inside their bodies, which keeps `--help` instant.
"""

import logging
import sys
from typing import Any

import click

from wqjax.cli.estimate import estimate
from wqjax.cli.forecast import backtest, demo, forecast, predict
from wqjax.cli.index import index
from wqjax.cli.inspect import inspect
from wqjax.cli.research import select, train
from wqjax.errors import InputError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)


@click.group(cls=_Commands, commands=[backtest, demo, estimate, forecast, index, inspect, predict, select, train])
@click.version_option(package_name="wqjax")
def main() -> None:
    """Forecasts, early warnings and water quality indices from monitoring files."""
    log = logging.getLogger("wqjax")
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.setLevel(logging.INFO)
    log.propagate = False
