"""Which sources a store holds, so that commands need no recipe to read it."""

from commonpile.files.locations import as_json
from commonpile.recipe.recipe import Recipe
from commonpile.store.manifest import Json
from commonpile.store.store import Store

RECIPE_RECORD = "recipe.json"


def record_recipe(store: Store, recipe: Recipe) -> None:
    settings = as_json(recipe)
    if store.read_json(RECIPE_RECORD) != settings or source_names(store) != list(recipe.sources):
        store.write_json(RECIPE_RECORD, settings)


def recorded_recipe(store: Store) -> Json:
    """The settings of the last run."""
    return store.read_json(RECIPE_RECORD) or {"sources": {}}


def source_names(store: Store) -> list[str]:
    return list(recorded_recipe(store)["sources"])
