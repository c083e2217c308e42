"""Compiled steps over byte ranges of text: find them, copy them out, replace them."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.text.hashing import U64, load_up_to_word
from commonpile.text.loads import trailing_zeros
from commonpile.text.utf8 import Utf8, inlined, kernel

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

_ONES = U64(0x0101010101010101)


class Runs(NamedTuple):
    """Longest runs of `members` that hold enough of the `marks`, a range of ASCII characters."""

    marks: str
    members: bytes
    min_marks: int
    min_bytes: int

    def find(self, texts: Utf8) -> tuple[Indices, Indices]:
        is_member = np.zeros(256, np.bool_)
        is_member[list(self.members + self.marks.encode())] = True
        low, high = ord(min(self.marks)), ord(max(self.marks))
        bounds = _find_runs(*texts, low, high, is_member, self.min_marks, self.min_bytes)
        return bounds[0::2].copy(), bounds[1::2].copy()


def cut(texts: Utf8, starts: Indices, stops: Indices) -> pl.Series:
    """The whole characters in each range, with spaces for NULs."""
    return Utf8(*_cut(texts.data, starts, stops)).to_series()


def splice(texts: pl.Series, spans: pl.DataFrame) -> pl.Series:
    """Puts `placeholder` for bytes `start` to `stop` of each `row`. Spans are sorted and apart."""
    if spans.is_empty():
        return texts
    rows, counts = np.unique(spans["row"].to_numpy(), return_counts=True)
    starts, stops = (spans[name].to_numpy(writable=True) for name in ("start", "stop"))
    changed = _splice(*Utf8.of(texts[rows]), counts, starts, stops, *Utf8.of(spans["placeholder"]))
    return texts.clone().scatter(rows, Utf8(*changed).to_series())


@inlined
def _next_mark(data: Bytes, at: int, stop: int, low: int, high: int) -> int:
    """Tests eight bytes at a time: each sum carries into a byte's top bit if it passes a bound."""
    while at < stop:
        word = load_up_to_word(data, at, stop)
        ascii_bits = word & _ONES * U64(0x7F)
        from_low, past_high = (
            ascii_bits + _ONES * U64(128 - low),
            ascii_bits + _ONES * U64(127 - high),
        )
        marks = from_low & ~past_high & ~word & _ONES * U64(0x80)
        if marks:
            return at + (trailing_zeros(marks) >> 3)
        at += 8
    return stop


@kernel
def _find_runs(
    data: Bytes,
    offsets: Indices,
    low: int,
    high: int,
    is_member: NDArray[np.bool_],
    min_marks: int,
    min_bytes: int,
) -> Indices:
    bounds = np.empty(2 * (len(data) // min_bytes), np.int64)  # only the pages written are real
    count = 0
    for row in range(len(offsets) - 1):
        first, stop = offsets[row], offsets[row + 1]
        at = _next_mark(data, first, stop, low, high)
        while at < stop:
            start, marks = at, 0
            while start > first and is_member[data[start - 1]]:
                start -= 1
            while at < stop and is_member[data[at]]:
                marks += (low <= data[at]) & (data[at] <= high)
                at += 1
            if marks >= min_marks and at - start >= min_bytes:
                bounds[count], bounds[count + 1] = start, at
                count += 2
            at = _next_mark(data, at, stop, low, high)
    return bounds[:count]


@inlined
def _copy(source: Bytes, start: int, stop: int, target: Bytes, at: int) -> int:
    for step in range(U64(stop - start)):  # unsigned, so that the loop is vectorised
        target[U64(at) + step] = source[U64(start) + step]
    return at + stop - start


@kernel
def _cut(data: Bytes, starts: Indices, stops: Indices) -> tuple[Bytes, Indices]:
    pieces = np.empty((stops - starts).sum(), np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int64)
    for piece in range(len(starts)):
        start, stop = starts[piece], stops[piece]
        while start < stop and data[start] & 0xC0 == 0x80:
            start += 1
        while start < stop < len(data) and data[stop] & 0xC0 == 0x80:
            stop -= 1
        offsets[piece + 1] = _copy(data, start, stop, pieces, offsets[piece])
    for at in range(offsets[-1]):
        pieces[at] = pieces[at] if pieces[at] else 0x20
    return pieces[: offsets[-1]], offsets


@kernel
def _splice(
    data: Bytes,
    offsets: Indices,
    counts: Indices,
    starts: Indices,
    stops: Indices,
    fill: Bytes,
    fill_offsets: Indices,
) -> tuple[Bytes, Indices]:
    result = np.empty(len(data) + len(fill), np.uint8)
    result_offsets = np.zeros(len(offsets), np.int64)
    size = span = 0
    for row in range(len(counts)):
        at = first = offsets[row]
        for _ in range(counts[row]):
            size = _copy(data, at, first + starts[span], result, size)
            size = _copy(fill, fill_offsets[span], fill_offsets[span + 1], result, size)
            at = first + stops[span]
            span += 1
        size = result_offsets[row + 1] = _copy(data, at, offsets[row + 1], result, size)
    return result[:size], result_offsets
