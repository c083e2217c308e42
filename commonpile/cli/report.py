"""commonpile report"""

from pathlib import Path
from typing import Annotated

import typer

from commonpile.cli.options import RecipeOption, StoreOption, recipe_or_empty
from commonpile.environment import DEFAULT_STORE
from commonpile.errors import CommonpileError


def report(
    out: Annotated[Path, typer.Argument(metavar="OUT.html", help="The page to write.")],
    recipe: RecipeOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write one self-contained HTML page about whatever has been built."""
    from commonpile.report.page import write_report
    from commonpile.store.store import Store

    if out.is_dir():
        raise CommonpileError(f"{out} is a folder. Name a file, such as {out / 'report.html'}.")
    private = recipe_or_empty(recipe).private_sources
    is_empty_folder = Path(store).is_dir() and not any(Path(store).iterdir())
    opened = Store.open(store, create=is_empty_folder)
    write_report(opened, out, private)
    print(out)
