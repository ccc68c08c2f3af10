"""The table of commands. Each imports its heavy libraries only when it runs."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from headrace.cli.demo import demo
from headrace.cli.init import init
from headrace.cli.model import model
from headrace.cli.record import record
from headrace.cli.replay import replay
from headrace.cli.run import run
from headrace.cli.send import send
from headrace.cli.simulate import simulate
from headrace.cli.state import state
from headrace.cli.tune import tune
from headrace.stream.errors import HeadraceError

app = typer.Typer(
    help="Models that keep learning on a Kafka stream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(run)
app.command()(init)
app.command()(simulate)
app.command()(replay)
app.command()(tune)
app.command()(record)
app.command()(send)
app.add_typer(state, name="state")
app.add_typer(model, name="model")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("headrace", version("headrace"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("headrace").setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        try:
            app()
        finally:
            _flush_results()
    except HeadraceError as error:
        print(f"headrace: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
    except BrokenPipeError:
        sys.exit(1)
    except OSError as error:
        print(f"headrace: {error}", file=sys.stderr)
        sys.exit(1)


def _flush_results() -> None:
    """Left to the interpreter's exit, a full disk or a closed pipe would be an ignored error."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
