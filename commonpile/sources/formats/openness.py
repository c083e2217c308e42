"""What readers ask of a licence before the gate does: to spare a download, or as a guard."""

import re
from functools import cache, lru_cache
from importlib.resources import files

from commonpile.rights.expressions import is_satisfied
from commonpile.rights.parsing import parse
from commonpile.rights.policy import admits


@lru_cache(maxsize=4096)
def is_open(statement: str | None) -> bool:
    expression = parse(statement or "")
    return expression is not None and admits(expression)


@lru_cache(maxsize=4096)
def off_blue_oak(statement: str | None) -> str | None:
    """The paper's rule for repositories: a licence that is open but not on that list is refused."""
    expression = parse(statement or "")
    if expression is None or not admits(expression):
        return None
    listed = is_satisfied(expression, lambda name: name.partition(" WITH ")[0] in _blue_oak())
    return None if listed else "licence not on the Blue Oak list"


@cache
def _blue_oak() -> frozenset[str]:
    text = files("commonpile.rights").joinpath("blue_oak.txt").read_text("utf-8")
    return frozenset(re.sub("#.*", "", text).split())
