"""Run a command, and print its result or its failure as text or as JSON."""

import io
import os
import sys
from collections.abc import Sequence
from typing import TextIO

import typer

from semnet.cli.check import check
from semnet.cli.convert import convert
from semnet.cli.draw import draw
from semnet.cli.failures import Failure, explain
from semnet.cli.fit import fit
from semnet.cli.games import games
from semnet.cli.identify import identify
from semnet.cli.new import new
from semnet.cli.output import Output, print_json, print_text
from semnet.cli.report import report
from semnet.cli.simulate import simulate
from semnet.cli.solve import solve
from semnet.cli.sweep import sweep

app = typer.Typer(
    help="Predict how boundedly rational people behave in multi-stage games.",
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (new, games, check, draw, simulate, solve, sweep, report, identify, fit, convert):
    app.command()(_command)


def main() -> None:
    """Run the process's own command line, and exit."""
    arguments, stdout = sys.argv[1:], sys.stdout
    if isinstance(stdout, io.TextIOWrapper):
        stdout.reconfigure(errors="backslashreplace")
    if _wants_json(arguments):
        # Moving the descriptor also diverts what C libraries, child processes and exit handlers print.
        stdout = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        sys.stdout = sys.stderr
    try:
        status = run(arguments, stdout)
        stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        status = 1
    sys.exit(status)


def run(arguments: Sequence[str], stdout: TextIO) -> int:
    """Run a command, print its result to `stdout`, and return the exit status."""
    try:
        result = app(list(arguments) or ["--help"], prog_name="semnet", standalone_mode=False)
        if result == Failure.INTERRUPTED:
            raise KeyboardInterrupt
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        if os.environ.get("SEMNET_TRACEBACK"):
            sys.excepthook(type(error), error, error.__traceback__)
        failure = explain(error)
        print(f"Error: {failure.message}", file=sys.stderr)
        if _wants_json(arguments):
            print_json(failure.data, stdout)
        return failure.status
    if isinstance(result, Output):
        print_json(result.data, stdout) if _wants_json(arguments) else print_text(result.blocks, stdout)
    return 0


def _wants_json(arguments: Sequence[str]) -> bool:
    """Read before parsing, so that a mistake in the other arguments is reported as JSON too."""
    return "--json" in arguments and not {"-h", "--help"} & set(arguments)
