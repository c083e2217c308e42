"""A fixed list of words that kernels can search. Equal hashes are settled by the spelling."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.filters.classifiers.prepared import Arrays
from commonpile.text.masks import lean_helper, lean_kernel
from commonpile.text.utf8 import Utf8

FNV_START = np.uint32(2166136261)


class Vocabulary(NamedTuple):
    slots: NDArray[np.uint32]
    """An open-addressed table of a word's hash and its index plus one."""
    spellings: NDArray[np.uint8]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, words: pl.Series) -> "Vocabulary":
        slots = np.zeros((2 << (len(words) * 3 // 4).bit_length(), 2), np.uint32)
        vocabulary = cls(slots, *Utf8.of(words))
        _fill(vocabulary)
        return vocabulary

    @classmethod
    def within(cls, arrays: Arrays) -> "Vocabulary":
        return cls(*(arrays[name] for name in cls._fields))


@lean_helper
def fnv_step(value: np.uint32, byte: np.uint8) -> np.uint32:
    """FNV-1a as fastText has it, with each byte taken as signed."""
    return np.uint32((value ^ np.uint32(np.int8(byte))) * np.uint32(16777619))


@lean_helper
def fnv(data: NDArray[np.uint8], start: int, stop: int) -> np.uint32:
    value = FNV_START
    for at in range(start, stop):
        value = fnv_step(value, data[np.uint64(at)])
    return value


@lean_kernel
def _fill(vocabulary: Vocabulary) -> None:
    slots, spellings, offsets = vocabulary
    for index in range(len(offsets) - 1):
        value = fnv(spellings, offsets[index], offsets[index + 1])
        slot = np.int64(value) & (len(slots) - 1)
        while slots[slot, 1]:
            slot = (slot + 1) & (len(slots) - 1)
        slots[slot, 0], slots[slot, 1] = value, index + 1


@lean_helper
def find(
    vocabulary: Vocabulary, data: NDArray[np.uint8], start: int, stop: int, value: np.uint32
) -> int:
    """The index of the word `data[start:stop]`, whose `fnv` is `value`, or -1."""
    slots, spellings, offsets = vocabulary
    slot = np.int64(value) & (len(slots) - 1)
    while slots[slot, 1]:
        index = np.int64(slots[slot, 1]) - 1
        if slots[slot, 0] == value and offsets[index + 1] - offsets[index] == stop - start:
            at, shift = start, offsets[index] - start
            while at < stop and data[np.uint64(at)] == spellings[np.uint64(at + shift)]:
                at += 1
            if at == stop:
                return index
        slot = (slot + 1) & (len(slots) - 1)
    return -1
