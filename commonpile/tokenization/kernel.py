"""The compiled byte-level BPE encoder.

Text is split into words by the pattern, and long words into pieces wherever no token could span the
cut. A short piece is one look-up in a cache. A long one is encoded in overlapping windows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from commonpile.text.hashing import C1, C2, U64, load_up_to_word
from commonpile.text.loads import load_word
from commonpile.tokenization.machine import entry_point, helper, store_word
from commonpile.tokenization.merges import MAX_WINDOW, Ids, Merges, Symbols, merge
from commonpile.tokenization.patterns import Bytes, word_end

SHORT = 15
"""The bytes of a short piece, and of its ids, that fit in two words beside their count."""
STEP = 48
OVERLAP = 2
"""A window holds this many tokens of the last one, and STEP new bytes."""
BATCH = 512
SLACK = 16
"""Ids are written sixteen bytes at a time, so the output needs room beyond its last one."""
FAILED = -1
_SIZE_MASKS = np.array(
    [[(1 << 8 * size) - 1 >> shift & 2**64 - 1 for size in range(SHORT + 1)] for shift in (0, 64)],
    np.uint64,
)


class Tables(NamedTuple):
    """A tokenizer, as the kernel reads it."""

    llama3: bool
    classes: Bytes
    cuts: Bytes
    """1 at `first << 8 | second` if no token holds these two bytes in a row."""
    lengths: NDArray[np.uint32]
    """The bytes of each token."""
    merges: Merges


class Workspace(NamedTuple):
    """One thread's caches. Their size is fixed: new entries push old ones out."""

    pieces: NDArray[np.uint64]
    """Four words to a short piece: two of bytes and two of ids, each pair ending on a count."""
    windows: NDArray[np.int64]
    """For each window: where it lies in the next two arrays, its bytes and its ids, packed."""
    window_bytes: Bytes
    window_ids: Ids
    used: NDArray[np.int64]
    ends: NDArray[np.int64]
    symbols: Symbols

    @classmethod
    def empty(cls, dtype: DTypeLike, slots: int = 1 << 18) -> "Workspace":
        pieces = np.zeros(4 * slots + 4, np.uint64)
        aligned = -pieces.ctypes.data % 32 // 8
        room = 8 * slots + 2 * MAX_WINDOW
        return cls(
            pieces[aligned : aligned + 4 * slots],
            np.zeros(slots // 2, np.int64),
            np.zeros(room, np.uint8),
            np.zeros(room, dtype),
            np.zeros(1, np.int64),
            np.zeros(2 * BATCH + 1, np.int64),
            Symbols.empty(),
        )


@helper
def _is_stored(stored: Bytes, offset: int, data: Bytes, start: int, size: int) -> bool:
    for at in range(0, size, 8):
        if load_word(stored, offset + at) != load_up_to_word(data, start + at, start + size):
            return False
    return True


@helper
def _encode_window(
    merges: Merges, work: Workspace, data: Bytes, start: int, size: int, out: Ids, count: int
) -> int:
    value = U64(size)
    for at in range(start, start + size, 8):
        value = (value ^ value >> U64(29) ^ load_up_to_word(data, at, start + size)) * C1
    slot = (value ^ value >> U64(29)) * C2 >> U64(40) & U64(len(work.windows) - 1)
    entry = work.windows[slot]
    offset, found = entry >> 32, entry & 0xFFFF
    if entry >> 16 & 0xFFFF != size or not _is_stored(work.window_bytes, offset, data, start, size):
        offset = work.used[0]
        if offset + MAX_WINDOW > len(work.window_bytes):
            offset = 0
            for other in range(len(work.windows)):
                work.windows[other] = 0
        found = merge(merges, work.symbols, data, start, size)
        for at in range(0, size, 8):
            word = load_up_to_word(data, start + at, start + size)
            store_word(work.window_bytes, offset + at, word)
        for at in range(found):
            work.window_ids[U64(offset + at)] = work.symbols.ids[at]
        work.windows[slot] = offset << 32 | size << 16 | found
        work.used[0] = offset + (size + 7 & -8)
    for at in range(0, found, 8 // out.itemsize):
        store_word(out, count + at, load_word(work.window_ids, offset + at))
    return count + found


@helper
def _encode_piece(
    tables: Tables, work: Workspace, data: Bytes, at: int, end: int, out: Ids, count: int
) -> int:
    """Extends the encoding a step at a time, taking back the last tokens to join the steps.

    A sequence is the encoding of its text exactly if each neighbouring pair is of its own. So a
    window that begins with the same token as before fits what precedes it. Otherwise it widens.
    """
    first = count
    while at < end:
        stop = min(at + STEP, end)
        while True:
            kept = max(count - OVERLAP, first)
            for taken in range(kept, count):
                at -= tables.lengths[out[taken]]
            if stop - at >= MAX_WINDOW:
                return FAILED
            former = out[kept]
            filled = _encode_window(tables.merges, work, data, at, stop - at, out, kept)
            if kept == first or out[kept] == former:
                break
            count = kept
        at, count = stop, filled
    return count


@helper
def _encode_pieces(
    tables: Tables, work: Workspace, data: Bytes, start: int, pieces: int, out: Ids, count: int
) -> int:
    cache = work.pieces
    for piece in range(pieces):
        end = work.ends[piece]
        size = end - start
        is_short = size <= SHORT and start + 16 <= len(data)
        head = tail = row = U64(0)
        if is_short:
            head = load_word(data, start) & _SIZE_MASKS[0, U64(size)]
            tail = load_word(data, start + 8) & _SIZE_MASKS[1, U64(size)] | U64(size) << U64(56)
            row = (head * C1 + tail * C2 + (tail >> U64(32)) * C1) >> U64(44) & U64(len(cache) - 4)
            if cache[row] == head and cache[row + U64(1)] == tail:
                store_word(out, count, cache[row + U64(2)])
                store_word(out, count + 8 // out.itemsize, cache[row + U64(3)])
                start, count = end, count + np.int64(cache[row + U64(3)] >> U64(56))
                continue
        filled = _encode_piece(tables, work, data, start, end, out, count)
        if filled == FAILED:
            return FAILED
        if is_short and (filled - count) * out.itemsize <= SHORT:
            last = load_word(out, count + 8 // out.itemsize) & _SIZE_MASKS[1, SHORT]
            cache[row], cache[row + U64(1)], cache[row + U64(2)] = head, tail, load_word(out, count)
            cache[row + U64(3)] = last | U64(filled - count) << U64(56)
        start, count = end, filled
    return count


@helper
def _cut(
    tables: Tables, data: Bytes, at: int, end: int, stop: int, ends: NDArray[np.int64]
) -> tuple[int, int, int]:
    """Lists where the next pieces end, going on from `at` in a word that lasts until `end`."""
    pieces = 0
    while pieces < BATCH and at < stop:
        if at == end:
            end = word_end(tables.classes, data, at, stop, tables.llama3)
            if end - at <= SHORT:
                ends[U64(pieces)] = at = end
                pieces += 1
                continue
        limit = min(end - 1, at + BATCH)
        while at < limit:
            ends[U64(pieces)] = at + 1
            pieces += tables.cuts[U64(data[U64(at)] << 8 | data[U64(at + 1)])]
            at += 1
        if at == end - 1:
            ends[U64(pieces)] = at = end
            pieces += 1
    return pieces, at, end


@entry_point
def encode_texts(
    tables: Tables,
    work: Workspace,
    data: Bytes,
    offsets: NDArray[np.int64],
    out: Ids,
    bounds: NDArray[np.int64],
) -> bool:
    """Writes text `i` to `out[bounds[i] : bounds[i + 1]]`. False if a window grew too wide."""
    count = bounds[0]
    for row in range(len(offsets) - 1):
        start = at = end = offsets[row]
        stop = offsets[row + 1]
        while at < stop:
            # Cutting a batch first lets the look-ups' memory loads overlap.
            pieces, at, end = _cut(tables, data, at, end, stop, work.ends)
            count = _encode_pieces(tables, work, data, start, pieces, out, count)
            if count == FAILED:
                return False
            if pieces:
                start = work.ends[pieces - 1]
        bounds[row + 1] = count
    return True
