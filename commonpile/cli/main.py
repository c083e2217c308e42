"""The `commonpile` command."""

import sys
from gc import freeze, set_threshold

import typer

from commonpile.cli.eval import eval
from commonpile.cli.explain import explain
from commonpile.cli.export import export
from commonpile.cli.extract import extract
from commonpile.cli.init import init
from commonpile.cli.plan import plan
from commonpile.cli.quarantine import quarantine
from commonpile.cli.release import release
from commonpile.cli.report import report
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
BUILDING = (init, plan, run, status, extract, export, eval)
AUDITING = (explain, quarantine, unlisted, takedown, report, release, verify, gc)
for command in (*BUILDING, *AUDITING):
    app.command()(command)


def main() -> None:
    # The libraries make a million lasting objects as they load, which the default rescans often.
    set_threshold(100_000, 20, 100)
    try:
        app(prog_name="commonpile")
    except (CommonpileError, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        freeze()  # nor need they be scanned on the way out
