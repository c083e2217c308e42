"""The recipe as it may be published: without private sources, local folders or credentials."""

import re
from collections.abc import Collection
from pathlib import Path, PurePath
from typing import Any

import polars as pl
import tomlkit

from commonpile.files.locations import as_json
from commonpile.filters.pii import redact
from commonpile.recipe.recipe import Recipe

_PUBLIC_URL = re.compile(r"(https?|hf)://(?:[^/?#]*@)?([^?#]*)")


def public_recipe(recipe: Recipe, private: Collection[str]) -> str:
    table: Any = as_json(recipe, _public_location)
    table["sources"] = {
        name: settings for name, settings in table["sources"].items() if name not in private
    }
    return tomlkit.dumps(_cleaned(table, private))


def _cleaned(value: Any, private: Collection[str]) -> Any:
    """A private source's name is also a key of weights, or an item of lists. TOML has no null."""
    match value:
        case dict():
            return {
                key: _cleaned(item, private)
                for key, item in value.items()
                if item is not None and not (key in private and isinstance(item, int | float))
            }
        case list():
            named = (item for item in value if not (isinstance(item, str) and item in private))
            return [_cleaned(item, private) for item in named]
        case str():
            # The options of readers and filters are still plain text here.
            return redact(pl.Series([_public_location(value) if _is_place(value) else value]))[0]
    return value


def _is_place(value: str) -> bool:
    if value.startswith("/"):  # a pattern may start so, too
        return Path(*Path(value[:200].partition("\0")[0]).parts[:2]).exists()
    return re.match(r"~\w*/|\.\./|[a-z][a-z0-9+]*://", value) is not None


def _public_location(location: str) -> str:
    """A public URL without its login and query, and only the last name of anything else."""
    url = _PUBLIC_URL.match(location)
    return f"{url[1]}://{url[2]}" if url else PurePath(location).name or "."
