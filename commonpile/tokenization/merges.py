"""Byte-pair merging of one short window of text."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from commonpile.text.hashing import C1, C2, U64
from commonpile.tokenization.machine import LANES, helper, least_of_lanes

FIELD_BITS = 21
"""A merge is one word: left id, right id, rank."""
NO_MERGE = (1 << FIELD_BITS) - 1
POSITION_BITS = 10
MAX_WINDOW = 1 << POSITION_BITS
_SPENT = NO_MERGE << POSITION_BITS

Ids = NDArray[Any]
"""uint16 or uint32, by the size of the vocabulary."""


class Merges(NamedTuple):
    byte_ids: NDArray[np.uint32]
    byte_ranks: NDArray[np.uint32]
    """The rank of the merge of two single bytes, at `first << 8 | second`."""
    pairs: NDArray[np.uint64]
    """A cuckoo table of all merges, so that a look-up is two loads and no branch."""
    results: NDArray[np.uint32]
    """The id that each rank's merge makes."""


class Symbols(NamedTuple):
    """Working room: a linked list of a window's tokens, each at the position of its first byte."""

    ids: NDArray[np.uint32]
    before: NDArray[np.uint32]
    after: NDArray[np.uint32]
    priorities: NDArray[np.uint32]
    """Rank, then position, of the merge with the next token."""

    @classmethod
    def empty(cls) -> "Symbols":
        return cls(*np.zeros((4, MAX_WINDOW + LANES), np.uint32))


def pair_table(ranks: dict[tuple[int, int], int]) -> NDArray[np.uint64]:
    size = 1 << (len(ranks) * 9 // 4 + 1).bit_length()
    while (table := _cuckoo(ranks, size)) is None:
        size *= 2
    return np.array(table, np.uint64)


def _cuckoo(ranks: dict[tuple[int, int], int], size: int) -> list[int] | None:
    vacant, factors = 2**64 - 1, (int(C1), int(C2))
    table = [vacant] * size
    for (left, right), rank in ranks.items():
        entry, slot = (left << FIELD_BITS | right) << FIELD_BITS | rank, -1
        for _ in range(500):
            one, other = (((entry >> FIELD_BITS) * factor >> 38) % size for factor in factors)
            slot = other if slot == one else one
            entry, table[slot] = table[slot], entry
            if entry == vacant:
                break
        else:
            return None
    return table


@helper
def _rank(pairs: NDArray[np.uint64], left: int, right: int) -> np.uint64:
    pair, mask = U64(left) << U64(FIELD_BITS) | U64(right), U64(len(pairs) - 1)
    wanted = pair << U64(FIELD_BITS)
    one = pairs[pair * C1 >> U64(38) & mask] ^ wanted
    other = pairs[pair * C2 >> U64(38) & mask] ^ wanted
    return min(one, other, U64(NO_MERGE))


@helper
def merge(merges: Merges, symbols: Symbols, data: NDArray[np.uint8], start: int, size: int) -> int:
    """Encodes `size` bytes, lowest rank and then leftmost first. Returns the count of ids.

    They are left at the start of `symbols.ids`.
    """
    ids, before, after, priorities = symbols
    # Positions count from 1. The ends of the list hold an id that merges with nothing.
    ids[0] = ids[size + 1] = NO_MERGE
    for at in range(1, size + 1):
        byte, following = data[U64(start + at - 1)], data[U64(start + min(at, size - 1))]
        ids[at], before[at], after[at] = merges.byte_ids[byte], at - 1, at + 1
        priorities[at] = merges.byte_ranks[U64(byte << 8 | following)] << POSITION_BITS | at
    for lane in range(LANES):
        priorities[U64(size + lane)] = _SPENT
    while True:
        best = least_of_lanes(priorities, 1)
        for more in range(1 + LANES, size, LANES):
            best = min(best, least_of_lanes(priorities, more))
        if best >= _SPENT:
            break
        left, token = U64(best & MAX_WINDOW - 1), merges.results[U64(best >> POSITION_BITS)]
        previous, right = before[left], after[left]
        following = after[right]
        ids[left], after[left], before[following] = token, following, left
        priorities[right] = _SPENT
        priorities[left] = _rank(merges.pairs, token, ids[following]) << POSITION_BITS | left
        priorities[previous] = _rank(merges.pairs, ids[previous], token) << POSITION_BITS | previous
    count, at = 0, 1
    while at <= size:
        ids[U64(count)] = ids[U64(at)]
        count, at = count + 1, after[U64(at)]
    return count
