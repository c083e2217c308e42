"""Finds indexed 13-grams and whole items in texts."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.decontamination.grams import GRAM, GRAM_POWER
from commonpile.decontamination.streams import BASE, Rules, Stream, room_for, rules, split
from commonpile.text.hashing import U64
from commonpile.text.machine import lean_helper, lean_kernel
from commonpile.text.utf8 import Utf8, kernel

SLACK_WORDS = 100
"""How many other words may lie among an item's parts."""
MATCH_SCHEMA = pl.Schema(dict.fromkeys(("row", "gram", "item", "start", "stop", "of"), pl.Int64()))
"""A text's first match of a gram, with its count `of` distinct grams; or of a whole item."""


class Lookup(NamedTuple):
    values: NDArray[np.uint64]
    """Sorted."""
    bits: NDArray[np.uint64]
    """A Bloom filter with three bits in one word, which spares nearly every search."""


class Forms(NamedTuple):
    keys: Lookup
    key_lengths: NDArray[np.int64]
    items: NDArray[np.int64]
    bounds: NDArray[np.int64]
    """Form `f` has the parts `bounds[f]` to `bounds[f + 1]`, which the arrays below describe."""
    hashes: NDArray[np.uint64]
    lengths: NDArray[np.int64]
    powers: NDArray[np.uint64]


@lean_helper
def _place(value: np.uint64, words: int) -> tuple[np.uint64, np.uint64]:
    one, low = U64(1), U64(63)
    mask = one << (value >> U64(58)) | one << (value >> U64(52) & low)
    return value >> U64(16) & U64(words - 1), mask | one << (value >> U64(46) & low)


@kernel
def _bits(values: NDArray[np.uint64], words: int) -> NDArray[np.uint64]:
    bits = np.zeros(words, np.uint64)
    for value in values:
        word, mask = _place(value, words)
        bits[word] |= mask
    return bits


def lookup_of(values: NDArray[np.uint64]) -> Lookup:
    return Lookup(values, _bits(values, 1 << max(10, (len(values) // 3).bit_length())))


@lean_kernel
def next_match(
    sums: NDArray[np.uint64], at: int, count: int, length: int, power: np.uint64, among: Lookup
) -> tuple[int, int]:
    """Where from `at` on `length` words are first among the values, and which; or -1."""
    values, bits = among
    for start in range(at, count - length + 1):
        value = sums[U64(start + length)] - sums[U64(start)] * power
        word, mask = _place(value, len(bits))
        if bits[word] & mask == mask:
            low, high = 0, len(values)
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if values[middle] < value else (low, middle)
            if low < len(values) and values[low] == value:
                return start, low
    return -1, -1


@lean_kernel
def _span_of_form(words: Stream, count: int, at: int, forms: Forms, form: int) -> tuple[int, int]:
    """The bytes that hold the form, if its first part is at word `at`; or -1."""
    first, last = forms.bounds[form], forms.bounds[form + 1]
    reach = SLACK_WORDS
    for part in range(first + 1, last):
        reach += forms.lengths[part]
    start, stop = at, at + forms.lengths[first]
    low, high = max(at - reach, 0), min(stop + reach, count)
    for part in range(first, last):
        length, nearest = forms.lengths[part], -1
        places = (at, min(at, count - length)) if part == first else (low, high - length)
        for place in range(places[0], places[1] + 1):
            value = words.sums[place + length] - words.sums[place] * forms.powers[part]
            if value == forms.hashes[part] and (nearest < 0 or abs(place - at) < at - nearest):
                nearest = place
        if nearest < 0:
            return -1, -1
        start, stop = min(start, nearest), max(stop, nearest + length)
    return words.starts[start], words.stops[stop - 1]


@kernel
def _distinct_grams(sums: NDArray[np.uint64], count: int) -> int:
    size = 64
    while size < 2 * count:
        size *= 2
    seen, distinct = np.zeros(size, np.uint64), 0
    for start in range(count - GRAM + 1):
        value = sums[start + GRAM] - sums[start] * GRAM_POWER
        slot = np.int64(value >> U64(24)) & (size - 1)
        while seen[slot] and seen[slot] != value:
            slot = (slot + 1) & (size - 1)
        distinct += seen[slot] == 0
        seen[slot] = value
    return distinct


@kernel
def _scan(
    data: NDArray[np.uint8], offsets: NDArray[np.int64], rules: Rules, grams: Lookup, forms: Forms
) -> list[int]:
    word, terms, words = room_for(offsets)
    found = [0][:0]
    # One more than the last row in which each was found.
    gram_rows = np.zeros(len(grams.values), np.int32)
    form_rows = np.zeros(len(forms.items), np.int32)
    keys = forms.keys.values
    for row in range(len(offsets) - 1):
        text = data[offsets[row] : offsets[row + 1]]
        term_count, word_count = split(text, rules, word, terms, words)
        at, distinct = np.int64(-1), 0
        while True:
            at, gram = next_match(terms.sums, at + 1, term_count, np.int64(GRAM), GRAM_POWER, grams)
            if at < 0:
                break
            if gram_rows[gram] <= row:
                gram_rows[gram] = row + 1
                distinct = distinct or _distinct_grams(terms.sums, term_count)
                start, stop = terms.starts[at], terms.stops[at + GRAM - 1]
                for value in (row, gram, -1, start, stop, distinct):
                    found.append(value)
        for length in forms.key_lengths:
            power = U64(1)
            for _ in range(length):
                power *= BASE
            while True:
                at, first = next_match(words.sums, at + 1, word_count, length, power, forms.keys)
                if at < 0:
                    break
                form = first
                while form < len(keys) and keys[form] == keys[first]:
                    if form_rows[form] <= row:
                        start, stop = _span_of_form(words, word_count, at, forms, form)
                        if start >= 0:
                            form_rows[form] = row + 1
                            for value in (row, -1, forms.items[form], start, stop, -1):
                                found.append(value)
                    form += 1
    return found


def matches_in(texts: pl.Series, grams: Lookup, forms: Forms) -> pl.DataFrame:
    found = _scan(*Utf8.of(texts), rules(), grams, forms) if len(texts) else []
    rows = np.array(found, np.int64).reshape(-1, len(MATCH_SCHEMA))
    return pl.DataFrame(rows, MATCH_SCHEMA, orient="row").select(pl.all().replace(-1, None))
