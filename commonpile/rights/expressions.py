"""Licences joined by AND and OR."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    operator: str
    operands: tuple["Expression", ...]

    def __str__(self) -> str:
        parts = (f"({part})" if isinstance(part, Group) else part for part in self.operands)
        return f" {self.operator} ".join(parts)


Expression = str | Group
"""A string is one licence, with its exception if it has one."""


def join(operator: str, operands: Iterable[Expression]) -> Expression:
    """The operands in their order, without repeats or needless brackets."""
    flat: dict[Expression, None] = {}
    for operand in operands:
        if isinstance(operand, Group) and operand.operator == operator:
            flat.update(dict.fromkeys(operand.operands))
        else:
            flat[operand] = None
    return Group(operator, tuple(flat)) if len(flat) > 1 else next(iter(flat))


def is_satisfied(expression: Expression, accepts: Callable[[str], bool]) -> bool:
    if isinstance(expression, str):
        return accepts(expression)
    combine = all if expression.operator == "AND" else any
    return combine(is_satisfied(operand, accepts) for operand in expression.operands)
