"""Unicode's classes of characters, as a table that kernels can index."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

SYMBOL, SPACE, UNDERSCORE, DIGIT, LETTER = range(5)


@cache
def character_classes() -> NDArray[np.uint8]:
    """The class of each code point."""
    characters = np.arange(0x40000, dtype=np.uint32).view("U1")  # later planes have no letters
    classes = np.full(0x110000, SYMBOL, np.uint8)
    for kind, test in (
        (SPACE, np.char.isspace),
        (DIGIT, np.char.isalnum),
        (LETTER, np.char.isalpha),
    ):
        classes[np.flatnonzero(test(characters))] = kind
    classes[ord("_")] = UNDERSCORE
    return classes
