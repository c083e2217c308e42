"""Finds a class by its registered name, an entry point or an import path."""

import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import TypeVar

from commonpile.errors import CommonpileError, suggest

T = TypeVar("T")


def find_class(kind: str, name: str, built_in: Mapping[str, str], base: type[T]) -> type[T]:
    """Other packages register under the entry-point group `commonpile.<kind>s`."""
    target = built_in.get(name) or (name if ":" in name else None)
    if target is None:
        installed = {entry.name: entry.value for entry in entry_points(group=f"commonpile.{kind}s")}
        if name not in installed:
            hint = suggest(name, [*built_in, *installed])
            raise CommonpileError(f"There is no {kind} '{name}'. {hint}")
        target = installed[name]
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        is_absent = isinstance(error, ModuleNotFoundError)
        hint = ". Install it, or add its folder to PYTHONPATH." if is_absent else ""
        raise CommonpileError(f"The {kind} '{name}' cannot be imported: {error}{hint}") from None
    if not (isinstance(found, type) and issubclass(found, base)):
        raise CommonpileError(f"The {kind} '{name}' must be a subclass of {base.__name__}.")
    return found
