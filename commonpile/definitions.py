"""The one Definitions object, built from COMMONPILE_RECIPE and COMMONPILE_STORE."""

import os

import click

from commonpile.assets.assembly import definitions_of
from commonpile.environment import (
    DEFAULT_STORE,
    EXECUTOR_VARIABLE,
    RECIPE_VARIABLE,
    STORE_VARIABLE,
    WORKERS_VARIABLE,
)
from commonpile.errors import CommonpileError
from commonpile.recipe.loading import load_recipe
from commonpile.resources.workshop import workshop_for
from commonpile.sensors.pace import Pace

try:
    defs = definitions_of(
        load_recipe(os.environ.get(RECIPE_VARIABLE) or "demo"),
        workshop_for(
            store=os.environ.get(STORE_VARIABLE) or DEFAULT_STORE,
            workers=int(os.environ.get(WORKERS_VARIABLE) or 0) or None,
        ),
        Pace.from_environment(),
        overlap=os.environ.get(EXECUTOR_VARIABLE) == "multiprocess",
    )
except CommonpileError as error:
    # Dagster's commands print this kind without a traceback, and its UI shows it like any other.
    raise click.ClickException(str(error)) from None
