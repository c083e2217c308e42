"""The compiled loops behind `spans`."""

import numpy as np
from numpy.typing import NDArray

from commonpile.text.hashing import U64
from commonpile.text.machine import lean_kernel, load_word, trailing_zeros
from commonpile.text.masks import BLOCK, low_bits, whole_block_within
from commonpile.text.utf8 import inlined, kernel

Bytes = NDArray[np.uint8]
Indices = NDArray[np.int64]

_ONES = U64(0x0101010101010101)


@inlined
def _ascii_between(word: np.uint64, low: int, high: int) -> np.uint64:
    """Sets the top bit of each ASCII byte in the range: a sum carries into it past each bound."""
    ascii_bits = word & _ONES * U64(0x7F)
    from_low = ascii_bits + _ONES * U64(128 - low)
    past_high = ascii_bits + _ONES * U64(127 - high)
    return from_low & ~past_high & ~word & _ONES * U64(0x80)


@kernel
def find_runs(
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
        at = first = offsets[row]
        stop = offsets[row + 1]
        while at < stop:
            while at + 8 <= stop:
                word = load_word(data, at)
                found = _ascii_between(word, low, high)
                if found:
                    at += trailing_zeros(found) >> 3
                    break
                at += 8
            if at == stop or data[U64(at)] < low or data[U64(at)] > high:
                at += 1
                continue
            start, marks = at, 0
            while at < stop and is_member[data[U64(at)]]:
                marks += (low <= data[U64(at)]) & (data[U64(at)] <= high)
                at += 1
            if marks >= min_marks:
                while start > first and is_member[data[start - 1]]:
                    start -= 1
                if at - start >= min_bytes:
                    bounds[count], bounds[count + 1] = start, at
                    count += 2
    return bounds[:count]


@lean_kernel
def find_triples(
    data: Bytes, offsets: Indices, wanted: Indices, ranges: Bytes, starts: Indices
) -> int:
    """`wanted` has three bytes to a number. `ranges` rule out most places, 64 at a time."""
    count = 0
    for row in range(len(offsets) - 1):
        stop = offsets[row + 1] - 2
        for block in range(offsets[row], stop, BLOCK):
            possible = ~U64(0)
            if block + BLOCK + 2 <= len(data):
                possible = U64(0)
                for at in range(len(ranges)):
                    possible |= (
                        whole_block_within(data, block, ranges[at, 0], ranges[at, 3])
                        & whole_block_within(data, block + 1, ranges[at, 1], ranges[at, 4])
                        & whole_block_within(data, block + 2, ranges[at, 2], ranges[at, 5])
                    )
            possible &= low_bits(stop - block)
            while possible:
                at = block + trailing_zeros(possible)
                possible &= possible - U64(1)
                triple = np.int64(data[at]) << 16 | np.int64(data[at + 1]) << 8 | data[at + 2]
                starts[count] = at
                for number in range(len(wanted)):
                    count += wanted[number] == triple
    return count


@kernel
def widen(
    data: Bytes, offsets: Indices, rows: Indices, starts: Indices, stops: Indices, reach: int
) -> tuple[Indices, Indices]:
    starts = np.maximum(starts - reach, offsets[rows])
    stops = np.minimum(stops + reach, offsets[rows + 1])
    for span in range(len(rows)):
        while data[starts[span]] & 0xC0 == 0x80:
            starts[span] += 1
        while stops[span] < len(data) and data[stops[span]] & 0xC0 == 0x80:
            stops[span] -= 1
    return starts, stops


@inlined
def copy_bytes(source: Bytes, start: int, stop: int, target: Bytes, at: int, lowest: int) -> int:
    """Bytes under `lowest` become spaces. Unsigned indices let the loop be vectorised."""
    for step in range(U64(stop - start)):
        byte = source[U64(start) + step]
        target[U64(at) + step] = byte if byte >= np.uint8(lowest) else np.uint8(0x20)
    return at + stop - start


@inlined
def total(sizes: Indices) -> int:
    """A kernel with numba's own `sum` is slow to load."""
    size = 0
    for each in sizes:
        size += each
    return size


@kernel
def cut(data: Bytes, starts: Indices, stops: Indices, breaks: int) -> tuple[Bytes, Indices]:
    pieces = np.full(total(stops - starts + breaks), ord("\n"), np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int64)
    for span in range(len(starts)):
        end = copy_bytes(data, starts[span], stops[span], pieces, offsets[span], 3)
        offsets[span + 1] = end + breaks
    return pieces, offsets


@kernel
def in_context(
    data: Bytes, starts: Indices, stops: Indices, firsts: Indices, lasts: Indices
) -> tuple[Bytes, Indices]:
    pieces = np.empty(total(lasts - firsts + 2), np.uint8)
    offsets = np.zeros(len(starts) + 1, np.int64)
    for span in range(len(starts)):
        opening = copy_bytes(data, firsts[span], starts[span], pieces, offsets[span], 3)
        closing = copy_bytes(data, starts[span], stops[span], pieces, opening + 1, 3)
        offsets[span + 1] = copy_bytes(data, stops[span], lasts[span], pieces, closing + 1, 3)
        pieces[opening], pieces[closing] = 1, 2
    return pieces, offsets


@kernel
def splice(
    data: Bytes,
    offsets: Indices,
    rows: Indices,
    counts: Indices,
    starts: Indices,
    stops: Indices,
    fill: Bytes,
    fill_offsets: Indices,
) -> tuple[Bytes, Indices]:
    result = np.empty(total(offsets[rows + 1] - offsets[rows]) + len(fill), np.uint8)
    result_offsets = np.zeros(len(rows) + 1, np.int64)
    size = span = 0
    for number, row in enumerate(rows):
        at = offsets[row]
        for _ in range(counts[number]):
            size = copy_bytes(data, at, starts[span], result, size, 0)
            size = copy_bytes(fill, fill_offsets[span], fill_offsets[span + 1], result, size, 0)
            at = stops[span]
            span += 1
        size = copy_bytes(data, at, offsets[row + 1], result, size, 0)
        result_offsets[number + 1] = size
    return result[:size], result_offsets
