"""Writes many problems at once: each line is a template and its numbers, rendered in one pass."""

from collections.abc import Sequence
from string import Formatter

import numpy as np
from numpy.typing import NDArray

from commonpile.text.utf8 import Utf8, kernel

Numbers = NDArray[np.int64]
Mask = NDArray[np.bool_]

PLAIN, BRACKETED, SIGNED, WORD, DENOMINATOR = range(1, 6)
_STYLES = {"": PLAIN, "p": BRACKETED, "s": SIGNED, "w": WORD, "d": DENOMINATOR}
"""-3 as `-3`, `(-3)` or `- 3`; a word's number as the word; 4 as `/4` and 1 as nothing."""
_SLOTS = 9
_LINE_BYTES = 400


class Sheet:
    """Generators write `count` problems each. Every draw has one value for each problem."""

    def __init__(self, seed: Sequence[int], count: int) -> None:
        self.count = count
        # Only the raw stream is the same in every version of NumPy.
        self._bits = np.random.PCG64(list(seed))
        self._templates: list[bytes] = []
        self._lines: list[Numbers] = []
        self._first = 0

    def draw(self, low: int | Numbers, high: int | Numbers, count: int | None = None) -> Numbers:
        """Both ends are included."""
        raw = (self._bits.random_raw(count or self.count) >> np.uint64(1)).astype(np.int64)
        return low + raw % (high - low + 1)

    def either(self, first: int | Numbers, second: int | Numbers) -> Numbers:
        return np.where(self.draw(0, 1), first, second)

    def nonzero(self, limit: int | Numbers) -> Numbers:
        return self.draw(1, limit) * self.either(1, -1)

    def words(self, *words: str) -> Numbers:
        """Their numbers, for fields in the style `w`."""
        self._templates += [word.encode() for word in words]
        return np.arange(len(self._templates) - len(words), len(self._templates))

    def pick(self, *words: str) -> Numbers:
        return self.words(*words)[self.draw(0, len(words) - 1)]

    def say(
        self, *wordings: str, where: Mask | None = None, end: str = "\n", **fields: int | Numbers
    ) -> None:
        """Adds one of the wordings, at random, to each problem `where` it applies."""
        lines = np.empty((self.count, 2 + _SLOTS), np.int64)
        lines[:, 0] = self._first + np.arange(self.count)
        lines[:, 1] = self.pick(*(_compiled(each + end, list(fields)) for each in wordings))
        for slot, values in enumerate(fields.values(), 2):
            lines[:, slot] = values
        self._lines.append(lines if where is None else lines[where])

    def end_problems(self) -> None:
        self._first += self.count

    def shuffled(self) -> tuple[Numbers, Utf8]:
        """The problems' numbers in a random order, and their texts, each with a blank line."""
        order = np.argsort(self.draw(0, 2**62, self._first), kind="stable")
        lines = np.concatenate(self._lines)
        places = np.argsort(order)[lines[:, 0]]
        bounds = np.cumsum([0, *map(len, self._templates)])
        templates = np.frombuffer(b"".join(self._templates), np.uint8)
        return order, Utf8(*_render(lines, places, self._first, templates, bounds))


def _compiled(wording: str, fields: list[str]) -> str:
    """A field becomes two control characters: its style and its slot."""
    return "".join(
        text + (chr(_STYLES[style or ""]) + chr(fields.index(name)) if name else "")
        for text, name, style, _ in Formatter().parse(wording)
    )


@kernel
def _render(
    lines: Numbers, places: Numbers, count: int, templates: NDArray[np.uint8], bounds: Numbers
) -> tuple[NDArray[np.uint8], Numbers]:
    following, first = np.empty(len(lines), np.int64), np.full(count, -1)
    for line in range(len(lines) - 1, -1, -1):
        following[line], first[places[line]] = first[places[line]], line
    text, offsets = np.empty(len(lines) * _LINE_BYTES, np.uint8), np.zeros(count + 1, np.int64)
    size = 0
    for place in range(count):
        line = first[place]
        while line >= 0:
            at, stop = bounds[lines[line, 1]], bounds[lines[line, 1] + 1]
            while at < stop:
                style = templates[at]
                if style > DENOMINATOR:
                    text[size] = style
                    at, size = at + 1, size + 1
                    continue
                value = lines[line, 2 + templates[at + 1]]
                at += 2
                if style == WORD:
                    for letter in range(bounds[value], bounds[value + 1]):
                        text[size] = templates[letter]
                        size += 1
                elif style != DENOMINATOR or value != 1:
                    size = _write_number(text, size, value, style)
            line = following[line]
        text[size] = ord("\n")
        size = offsets[place + 1] = size + 1
    return text[:size], offsets


@kernel
def _write_number(text: NDArray[np.uint8], at: int, value: int, style: int) -> int:
    bracketed = style == BRACKETED and value < 0
    text[at] = ord("(") if bracketed else ord("/")
    at += bracketed or style == DENOMINATOR
    text[at] = ord("-") if value < 0 else ord("+")
    at += value < 0 or style == SIGNED
    text[at] = ord(" ")
    at += style == SIGNED
    rest, stop, power = abs(value), at + 1, 10
    while power <= rest:
        stop, power = stop + 1, power * 10
    for place in range(stop - 1, at - 1, -1):
        text[place] = ord("0") + rest % 10
        rest //= 10
    text[stop] = ord(")")
    return stop + bracketed
