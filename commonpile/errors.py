"""The one error that users see as a message rather than a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class CommonpileError(Exception):
    """A problem the user can fix. The message names the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(names)}."
