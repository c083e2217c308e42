"""The one Definitions object, built from COMMONPILE_RECIPE and COMMONPILE_STORE."""

import os

import dagster as dg

from commonpile.assets.graph import steps_of
from commonpile.assets.wiring import to_dagster
from commonpile.environment import (
    DEFAULT_STORE,
    EXECUTOR_VARIABLE,
    RECIPE_VARIABLE,
    STORE_VARIABLE,
    WORKERS_VARIABLE,
)
from commonpile.recipe.loading import load_recipe
from commonpile.resources.workshop import Workshop

_recipe = load_recipe(os.environ.get(RECIPE_VARIABLE) or "demo")
_steps = steps_of(_recipe)
_workshop = Workshop(
    store=os.environ.get(STORE_VARIABLE) or DEFAULT_STORE,
    workers=int(os.environ.get(WORKERS_VARIABLE) or 0) or None,
)
# One process is the default: each step already uses all cores, and a new process costs seconds.
_overlap = os.environ.get(EXECUTOR_VARIABLE) == "multiprocess"

defs = dg.Definitions(
    assets=[to_dagster(step, _recipe) for step in _steps],
    resources={"workshop": _workshop},
    executor=dg.multiprocess_executor if _overlap else dg.in_process_executor,
)
