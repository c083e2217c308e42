"""fastText's input layer: the mean of the rows of a text's words and n-grams."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from commonpile.filters.classifiers.fasttext_file import Features
from commonpile.filters.classifiers.folding import LABEL_PREFIX
from commonpile.filters.classifiers.lowercase import copy_lowered
from commonpile.filters.classifiers.vocabulary import FNV_START, Vocabulary, find, fnv, fnv_step
from commonpile.text.hashing import C1, C2, U64
from commonpile.text.loads import load_word, trailing_zeros
from commonpile.text.masks import BLOCK, bytes_between, lean_helper, lean_kernel, low_bits
from commonpile.text.sentences import Spans

_CACHE_BYTES = 8 << 20
_KEY_BYTES = 24
_HASH, _VALUES = 3, 8
"""Where a cache line holds the word's hash, as a uint64, and its values, as float32s."""
_SPARE_LINE, _END_LINE, _RESERVED_LINES = 0, 1, 2
_IS_LABEL, _IS_END = U64(1 << 32), U64(1 << 33)
_END = np.frombuffer(b"</s>", np.uint8)
_LABEL_PREFIX = np.frombuffer(LABEL_PREFIX.encode(), np.uint8)
_NGRAM_FACTOR = U64(116049371)
_PENDING = 256


class Embedding(NamedTuple):
    features: Features
    vocabulary: Vocabulary
    """The words, and after them the labels."""
    word_rows: NDArray[np.float32]
    """The weights of all models, and then for each model the count of rows: 1 or 0."""
    bucket_rows: NDArray[np.float32]
    pruning: NDArray[np.uint32]
    """For each 32 buckets, a mask of those kept and the count kept before. Empty if all are."""
    owners: NDArray[np.int64]
    """The model that each column of weights belongs to."""
    lowercase: NDArray[np.uint32]


class Workspace(NamedTuple):
    """One thread's memory. A cache line holds a word, its hash and the sum of its rows."""

    lines: NDArray[np.uint64]
    values: NDArray[np.float32]
    """The same memory as `lines`."""
    word_sums: NDArray[np.float64]
    text_sums: NDArray[np.float64]
    char_buckets: NDArray[np.uint32]
    word_buckets: NDArray[np.uint32]
    ngram_hashes: NDArray[np.uint64]

    @classmethod
    def of(cls, model: Embedding) -> "Workspace":
        width, ngrams = model.word_rows.shape[1], model.features.word_ngrams
        line_bytes = -(-4 * (_VALUES + width) // 64) * 64
        count = (1 << (_CACHE_BYTES // line_bytes).bit_length() - 1) + _RESERVED_LINES
        memory = np.zeros(count * line_bytes + 64, np.uint8)
        aligned = memory[-memory.ctypes.data % 64 :][: count * line_bytes].reshape(count, -1)
        return cls(
            aligned.view(np.uint64),
            aligned.view(np.float32),
            np.zeros(width),
            np.zeros(width),
            np.zeros(_PENDING, np.uint32),
            np.zeros(_PENDING + ngrams, np.uint32),
            np.zeros(ngrams, np.uint64),
        )


@lean_helper
def _count_bits(bits: int) -> int:
    bits -= bits >> 1 & 0x55555555
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333)
    return ((bits + (bits >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF


@lean_helper
def _add_buckets(
    model: Embedding, buckets: NDArray[np.uint32], count: int, sums: NDArray[np.float64]
) -> None:
    """Buckets are added many at a time, so that their reads from memory overlap."""
    if len(model.pruning):
        kept = 0
        for index in range(count):
            group, bit = buckets[index] >> 5, buckets[index] & 31
            bits = np.int64(model.pruning[group, 0])
            buckets[kept] = model.pruning[group, 1] + _count_bits(bits & (1 << bit) - 1)
            kept += bits >> bit & 1
        count = kept
    for column in range(len(model.owners)):
        total = 0.0
        for index in range(count):
            total += model.bucket_rows[buckets[index], column]
        sums[column] += total
    for column in range(len(model.owners), len(sums)):
        sums[column] += count


@lean_helper
def _add_char_ngrams(model: Embedding, work: Workspace, word: NDArray[np.uint8], size: int) -> None:
    _, min_chars, max_chars, buckets = model.features
    count = 0
    for start in range(size):
        if word[start] & 0xC0 == 0x80:
            continue
        value, at, chars = FNV_START, start, 0
        while at < size and chars < max_chars:
            value = fnv_step(value, word[U64(at)])
            at += 1
            if word[U64(at)] & 0xC0 == 0x80:
                continue
            chars += 1
            if chars >= min_chars and (chars > 1 or (start > 0 and at < size)):
                work.char_buckets[U64(count)] = value % np.uint32(buckets)
                count += 1
                if count == _PENDING:
                    _add_buckets(model, work.char_buckets, count, work.word_sums)
                    count = 0
    _add_buckets(model, work.char_buckets, count, work.word_sums)


@lean_helper
def _begins_with(word: NDArray[np.uint8], stop: int, prefix: NDArray[np.uint8]) -> bool:
    at = 1
    while at < stop and at <= len(prefix) and word[at] == prefix[at - 1]:
        at += 1
    return at > len(prefix)


@lean_kernel
def _fill_line(
    model: Embedding,
    work: Workspace,
    word: NDArray[np.uint8],
    data: NDArray[np.uint8],
    start: int,
    stop: int,
    line: int,
) -> None:
    stop = copy_lowered(model.lowercase, data, start, stop, word, np.int64(1))
    word[0], word[stop], word[stop + 1] = ord("<"), ord(">"), 0
    value = fnv(word, np.int64(1), stop)
    index = find(model.vocabulary, word, np.int64(1), stop, value)
    work.lines[line, _HASH] = value
    if index >= len(model.word_rows) or (index < 0 and _begins_with(word, stop, _LABEL_PREFIX)):
        work.lines[line, _HASH] = _IS_LABEL
        return
    for column in range(len(work.word_sums)):
        work.word_sums[column] = model.word_rows[index, column] if index >= 0 else 0
    if stop - 1 == len(_END) and _begins_with(word, stop, _END):
        work.lines[line, _HASH] |= _IS_END
    elif model.features.max_chars > 0:
        _add_char_ngrams(model, work, word, stop + 1)
    for column in range(len(work.word_sums)):
        work.values[line, _VALUES + column] = work.word_sums[column]


@lean_helper
def _claim_line(
    lines: NDArray[np.uint64], data: NDArray[np.uint8], start: int, stop: int
) -> tuple[int, bool]:
    """The word's line in the cache, and whether it was there already."""
    bits = 8 * (stop - start)
    if bits > 8 * _KEY_BYTES or start + _KEY_BYTES > len(data):
        return _SPARE_LINE, False
    first = load_word(data, start) & low_bits(bits)
    second = load_word(data, start + 8) & low_bits(bits - 64)
    third = load_word(data, start + 16) & low_bits(bits - 128)
    mixed = first * C1 ^ (second + third * C1) * C2
    mixed = (mixed ^ mixed >> U64(32)) * C2 >> U64(40)
    line = (mixed & U64(len(lines) - _RESERVED_LINES - 1)) + U64(_RESERVED_LINES)
    if lines[line, 0] ^ first | lines[line, 1] ^ second | lines[line, 2] ^ third:
        lines[line, 0], lines[line, 1], lines[line, 2] = first, second, third
        return np.int64(line), False
    return np.int64(line), True


@lean_helper
def _add_word(model: Embedding, work: Workspace, line: int, before: int, pending: int) -> int:
    """Adds a word that follows `before` others. Gives the count of buckets yet to be added."""
    for column in range(len(work.text_sums)):
        work.text_sums[column] += work.values[U64(line), U64(_VALUES + column)]
    value = U64(np.int64(np.int32(work.lines[U64(line), _HASH])))
    ngram = value
    for length in range(min(before + 1, model.features.word_ngrams)):
        ngram, work.ngram_hashes[length] = work.ngram_hashes[length] * _NGRAM_FACTOR + value, ngram
        if length:
            work.word_buckets[U64(pending)] = work.ngram_hashes[length] % U64(
                model.features.buckets
            )
            pending += 1
    if pending >= _PENDING or work.lines[U64(line), _HASH] & _IS_END:
        _add_buckets(model, work.word_buckets, pending, work.text_sums)
        return 0
    return pending


@lean_kernel
def _embed(
    model: Embedding,
    work: Workspace,
    word: NDArray[np.uint8],
    data: NDArray[np.uint8],
    spans: Spans,
    means: NDArray[np.float64],
) -> None:
    _fill_line(model, work, word, _END, np.int64(0), len(_END), np.int64(_END_LINE))
    for row in range(len(means)):
        for column in range(len(work.text_sums)):
            work.text_sums[column] = 0
        block, stop = spans.starts[row] - BLOCK, spans.stops[row]
        edges, gaps = U64(0), ~U64(0)
        start, words, pending = -1, np.int64(0), np.int64(0)
        while True:
            if edges:
                at = block + trailing_zeros(edges)
                edges &= edges - U64(1)
                if start < 0:
                    start = at
                    continue
                line, known = _claim_line(work.lines, data, start, at)
                if not known:
                    _fill_line(model, work, word, data, start, at, line)
                start = -1
            elif block + BLOCK <= stop:
                block += BLOCK
                after_gap = gaps >> U64(BLOCK - 1)
                gaps = bytes_between(data, block, 9, 13) | bytes_between(data, block, 32, 32)
                gaps |= bytes_between(data, block, 0, 0) | ~low_bits(stop - block)
                edges = gaps ^ (gaps << U64(1) | after_gap)
                continue
            else:
                line = _END_LINE
            flags = work.lines[U64(line), _HASH]
            if not flags & _IS_LABEL:
                pending = _add_word(model, work, line, words, pending)
                words += 1
            if flags & _IS_END or line == _END_LINE:  # the library stops at a written </s> too
                break
        for column in range(len(model.owners)):
            count = work.text_sums[len(model.owners) + model.owners[column]]
            means[row, column] = work.text_sums[column] / count


def embed(
    model: Embedding, work: Workspace, data: NDArray[np.uint8], spans: Spans
) -> NDArray[np.float64]:
    """A row of means for each span. They are NaN where the model finds nothing that it knows."""
    longest = int((spans.stops - spans.starts).max())
    word = np.empty(2 * longest + 16, np.uint8)  # room that is never written takes no memory
    means = np.empty((len(spans.starts), len(model.owners)))
    _embed(model, work, word, data, spans, means)
    return means
