"""Shuffles problems of every family into pages, each under a heading that names its topics."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from commonpile.sources.maths import algebra, arithmetic, stories, worked
from commonpile.sources.maths.sheet import Sheet

PAGE_CHARS = 2000
"""A page ends with the problem that takes it past this."""
GENERATORS: dict[Callable[[Sheet], None], str] = {
    arithmetic.addition: "addition",
    worked.addition_with_carries: "addition",
    arithmetic.subtraction: "subtraction",
    worked.subtraction_with_borrows: "subtraction",
    arithmetic.multiplication: "multiplication",
    worked.partial_products: "multiplication",
    arithmetic.division: "division",
    worked.long_division: "division",
    arithmetic.power: "powers",
    arithmetic.mixed_expression: "order of operations",
    algebra.fraction_expression: "fractions",
    algebra.linear_equation: "equations",
    algebra.value_table: "linear functions",
    stories.commission_pay: "percentages",
    stories.commission_sales: "percentages",
    stories.commission_rate: "percentages",
    stories.ages_and_pencils: "word problems",
    stories.cookies: "word problems",
    stories.shop_change: "word problems",
    stories.two_purchases: "equations",
}
_HEADINGS = ("Practice in", "Worked exercises on", "A problem set on", "Revision:")
_PROBLEMS_PER_PAGE = 13
"""A page takes about 12."""


def pages(seed: int, block: int, count: int) -> Iterator[str]:
    """For a `count` in the hundreds, the margin of problems cannot run out by chance."""
    sheet = Sheet((seed, block), count * _PROBLEMS_PER_PAGE // len(GENERATORS))
    for generate in GENERATORS:
        generate(sheet)
        sheet.end_problems()
    order, (data, offsets) = sheet.shuffled()
    text, topics = data.tobytes().decode(), list(GENERATORS.values())
    named = [topics[generator] for generator in (order // sheet.count).tolist()]
    ends, firsts = np.searchsorted(offsets, offsets + PAGE_CHARS, "right").tolist(), [0]
    for _ in range(count):
        firsts.append(ends[firsts[-1]])
    headings = sheet.draw(0, len(_HEADINGS) - 1, count).tolist()
    for heading, (first, last) in zip(headings, pairwise(firsts), strict=True):
        listed = ", ".join(dict.fromkeys(named[first:last]))
        yield f"{_HEADINGS[heading]} {listed}\n\n{text[offsets[first] : offsets[last] - 2]}"
