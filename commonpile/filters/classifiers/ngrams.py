"""fastText's hashing of words, character n-grams and word n-grams into buckets."""

import numpy as np
from numpy.typing import NDArray

from commonpile.filters.classifiers.fasttext_file import LABEL_PREFIX, Features
from commonpile.filters.classifiers.rows import add_rows
from commonpile.text.hashing import U64
from commonpile.text.masks import lean_helper, lean_kernel
from commonpile.text.utf8 import Utf8

IS_LABEL, IS_END = 1 << 32, 1 << 33
"""Flags beside a word's 32-bit hash."""
END = b"</s>"
CHAR_NGRAMS_AT_ONCE = 1024

_FNV_START = np.uint32(2166136261)
_NGRAM_FACTOR = U64(116049371)
_END, _LABEL_PREFIX = np.frombuffer(END, np.uint8), np.frombuffer(LABEL_PREFIX.encode(), np.uint8)


@lean_helper
def _fnv_step(value: np.uint32, byte: int) -> np.uint32:
    """FNV-1a, but with each byte taken as signed."""
    return np.uint32((value ^ np.uint32(np.int8(byte))) * np.uint32(16777619))


@lean_helper
def _begins_with(data: NDArray[np.uint8], start: int, stop: int, prefix: NDArray[np.uint8]) -> bool:
    size = 0
    while start + size < stop and size < len(prefix) and data[start + size] == prefix[size]:
        size += 1
    return size == len(prefix)


@lean_kernel
def hash_words(words: Utf8, hashes: NDArray[np.int64]) -> None:
    """The empty word counts as END, which the library puts after each line."""
    for index in range(len(hashes)):
        data, start, stop = words.data, words.offsets[index], words.offsets[index + 1]
        if start == stop:
            data, start, stop = _END, 0, len(_END)
        value = _FNV_START
        for at in range(start, stop):
            value = _fnv_step(value, data[U64(at)])
        hashes[index] = value
        if _begins_with(data, start, stop, _LABEL_PREFIX):
            hashes[index] |= IS_LABEL
        if _begins_with(data, start, stop, _END) and stop - start == len(_END):
            hashes[index] |= IS_END


@lean_helper
def _count_bits(bits: int) -> int:
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return ((bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF


@lean_helper
def _prune(pruning: NDArray[np.uint32], buckets: NDArray[np.uint32], start: int, stop: int) -> int:
    """Turns `buckets[start:stop]` into the rows of those that were kept. Gives the new stop."""
    if not len(pruning):
        return stop
    kept = start
    for index in range(start, stop):
        group, bit = U64(buckets[U64(index)] >> 5), buckets[U64(index)] & 31
        bits = np.int64(pruning[group, 0])
        buckets[U64(kept)] = pruning[group, 1] + _count_bits(bits & (1 << bit) - 1)
        kept += bits >> bit & 1
    return kept


@lean_kernel
def add_char_ngrams(
    features: Features,
    bucket_rows: NDArray[np.float32],
    pruning: NDArray[np.uint32],
    words: Utf8,
    hashes: NDArray[np.int64],
    buckets: NDArray[np.uint32],
    sums: NDArray[np.float64],
) -> None:
    """Adds the rows of the n-grams of each `<word>` to its sums, and their count in the last."""
    data, modulus = words.data, np.uint32(features.buckets)
    for index in range(len(hashes)):
        if hashes[index] & (IS_LABEL | IS_END):
            continue
        first, stop, count = words.offsets[index], words.offsets[index + 1], np.int64(0)
        for start in range(first - 1, stop):
            if start < first:
                value, at, chars = _fnv_step(_FNV_START, np.uint8(ord("<"))), first, 1
            else:
                value, at, chars = _FNV_START, start, 0
            if chars or data[U64(at)] & 0xC0 != 0x80:
                while chars < features.max_chars and at <= stop:
                    value = _fnv_step(value, data[U64(at)] if at < stop else np.uint8(ord(">")))
                    at += 1
                    if at >= stop or data[U64(at)] & 0xC0 != 0x80:
                        chars += 1
                        buckets[U64(count)] = np.uint32(value) % modulus
                        count += chars >= features.min_chars
            if count >= CHAR_NGRAMS_AT_ONCE or start == stop - 1:
                count = _prune(pruning, buckets, np.int64(0), count)
                add_rows(bucket_rows, buckets, np.int64(0), count, sums, index)
                sums[index, -1] += count
                count = 0


@lean_kernel
def word_ngrams(
    features: Features,
    pruning: NDArray[np.uint32],
    hashes: NDArray[np.int64],
    numbers: NDArray[np.uint32],
    bounds: NDArray[np.int64],
    seen: NDArray[np.int64],
    recent: NDArray[np.uint64],
    rows: NDArray[np.uint32],
    row_bounds: NDArray[np.int64],
) -> None:
    """Lists the rows of each span's word n-grams, and zeroes the numbers of ignored words.

    A span goes on in the next call through `seen`, its count of words or -1 once it has ended, and
    `recent`, the hashes of the n-grams that end at its latest word.
    """
    count = 0
    for span in range(len(seen)):
        words = seen[span]
        for index in range(bounds[span], bounds[span + 1]):
            flagged = hashes[numbers[U64(index)]]
            if words < 0 or flagged & IS_LABEL:
                numbers[index] = 0
                continue
            value = U64(np.int64(np.int32(flagged)))
            length = min(words, features.word_ngrams - 1)
            while length:
                ngram = recent[U64(length)] = recent[U64(length - 1)] * _NGRAM_FACTOR + value
                rows[U64(count)] = ngram % U64(features.buckets)
                count += 1
                length -= 1
            recent[0] = value
            words = -1 if flagged & IS_END else words + 1  # the library stops at a written END too
        seen[span] = words
        count = row_bounds[span + 1] = _prune(pruning, rows, row_bounds[span], count)
