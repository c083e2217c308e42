"""What readers ask of a licence before the gate does: to spare a download, or as a guard."""

from functools import lru_cache

from commonpile.rights.expressions import is_satisfied
from commonpile.rights.parsing import parse
from commonpile.rights.policy import admits, blue_oak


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
    listed = is_satisfied(expression, lambda name: name.partition(" WITH ")[0] in blue_oak())
    return None if listed else "licence not on the Blue Oak list"
