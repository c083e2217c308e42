"""Rules that judge a candidate by its own text and the text on each side.

The three are laid out as `before \\x01 match \\x02 after`, so that a list of cases is one regex.
That matters: Polars keeps only 32 compiled regexes, and compiling costs more than matching.
"""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

ANY = r"[^\x02]*"
"""Any part of a match."""
WORD_START = r"(?:^|[^A-Za-z0-9])"


class Rule(NamedTuple):
    accepts: bool
    pattern: str


def case(before: str = "", match: str = ANY, after: str = "") -> str:
    """Regexes for how the text before ends, for all of the match, and for how the rest begins."""
    if match == ANY and not (before and after):
        return rf"(?:{before})\x01" if before else rf"\x02(?:{after})"
    return rf"(?:{before})\x01(?:{match})\x02(?:{after})"


def accept(*cases: str) -> Rule:
    return Rule(True, "|".join(cases))


def reject(*cases: str) -> Rule:
    return Rule(False, "|".join(cases))


def judge(candidates: pl.Series, rules: Sequence[Rule]) -> pl.Series:
    """The first rule that applies decides. If none does, the verdict is not the last rule's."""
    verdict = pl.lit(not rules[-1].accepts)
    for rule in reversed(rules):
        applies = pl.first().str.contains(rule.pattern)
        verdict = applies | verdict if rule.accepts else ~applies & verdict
    return candidates.to_frame().select(verdict).to_series()
