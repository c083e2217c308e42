"""The `commonpile` command."""

import sys

import typer

from commonpile.cli.eval import eval
from commonpile.cli.explain import explain
from commonpile.cli.export import export
from commonpile.cli.extract import extract
from commonpile.cli.run import run
from commonpile.cli.status import status
from commonpile.cli.takedown import takedown
from commonpile.cli.unlisted import unlisted
from commonpile.cli.upkeep import gc, verify
from commonpile.errors import CommonpileError

app = typer.Typer(
    help="Build an openly licensed corpus, train on it, and audit both.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (run, status, extract, export, explain, takedown, verify, gc, eval, unlisted):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="commonpile")
    except (CommonpileError, OSError) as error:
        sys.exit(f"error: {error}")
