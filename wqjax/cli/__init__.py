"""The command line: parse, call the library, print.

Commands import the library inside their bodies, which keeps `--help` instant.
"""

import gc
import io
import logging
import sys
from typing import Any

import click

from wqjax.cli.estimate import estimate
from wqjax.cli.forecast import backtest, demo, forecast, predict
from wqjax.cli.index import index
from wqjax.cli.inspect import inspect
from wqjax.cli.monitor import monitor
from wqjax.cli.research import benchmark, select, train
from wqjax.errors import InputError

COMMANDS = [demo, inspect, forecast, predict, backtest, monitor, train, benchmark, select, index, estimate]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order that a new user needs them

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # as after `| head`, which click ends quietly
            raise
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(2)


@click.group(
    cls=_Commands, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="wqjax")
def main() -> None:
    """Forecasts, early warnings and water quality indices from monitoring files."""
    gc.set_threshold(20_000)  # importing and tracing make many lasting objects, which it would scan over and over
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console's encoding may lack μ, or a station's name
    log = logging.getLogger("wqjax")
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.setLevel(logging.INFO)
    log.propagate = False
