"""Byte ranges of text: find them, copy them out, replace them."""

from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.filters import span_kernels as kernels
from commonpile.text.utf8 import Utf8

Indices = NDArray[np.int64]

CONTEXT_BYTES = 48


class Spans(NamedTuple):
    """Byte ranges of a `Utf8`'s data. None is empty or crosses from one text into the next."""

    starts: Indices
    stops: Indices

    def take(self, chosen: np.ndarray | slice) -> "Spans":
        return Spans(self.starts[chosen], self.stops[chosen])

    def rows(self, texts: Utf8) -> Indices:
        return np.searchsorted(texts.offsets, self.starts, side="right") - 1

    def widened(self, texts: Utf8, reach: int) -> "Spans":
        """Up to `reach` more bytes on each side, in whole characters."""
        return Spans(*kernels.widen(*texts, self.rows(texts), *self, reach))

    def merged(self) -> tuple["Spans", Indices]:
        """In order, with overlapping ones joined; and the index of the first in each."""
        order = np.lexsort((-self.stops, self.starts))
        starts, reach = self.starts[order], np.maximum.accumulate(self.stops[order])
        apart = np.ones(len(order) + 1, np.bool_)
        apart[1:-1] = starts[1:] >= reach[:-1]
        return Spans(starts[apart[:-1]], reach[apart[1:]]), order[apart[:-1]]


class Runs(NamedTuple):
    """Longest runs of `members` that hold enough of the `marks`, a range of ASCII characters."""

    marks: str
    members: bytes
    min_marks: int
    min_bytes: int

    def find(self, texts: Utf8) -> Spans:
        is_member = np.zeros(256, np.bool_)
        is_member[list(self.members + self.marks.encode())] = True
        low, high = ord(min(self.marks)), ord(max(self.marks))
        bounds = kernels.find_runs(*texts, low, high, is_member, self.min_marks, self.min_bytes)
        return Spans(bounds[0::2].copy(), bounds[1::2].copy()).widened(texts, 0)


class Near(NamedTuple):
    """The text within `reach` bytes of any of the `hints`, which are three bytes each."""

    hints: tuple[str, ...]
    reach: int

    def find(self, texts: Utf8) -> Spans:
        starts = np.empty(len(texts.data), np.int64)  # only the pages written are real
        starts = starts[: kernels.find_triples(*texts, *_packed(self.hints), starts)]
        return Spans(starts, starts + 3).widened(texts, self.reach).merged()[0]


@cache
def _packed(hints: tuple[str, ...]) -> tuple[Indices, NDArray[np.uint8]]:
    """Each as a number; and for those that end alike, the lowest of each byte, then the spreads."""
    triples = np.array([list(hint.encode()) for hint in set(hints)])
    groups = [triples[triples[:, 2] == last] for last in set(triples[:, 2])]
    ranges = np.array([[*group.min(axis=0), *np.ptp(group, axis=0)] for group in groups], np.uint8)
    return triples @ [1 << 16, 1 << 8, 1], ranges


def cut(texts: Utf8, spans: Spans) -> pl.Series:
    """The text of each span. Bytes 0 to 2 become spaces, which frees them to serve as marks."""
    return Utf8(*kernels.cut(texts.data, *spans, 0)).to_series()


def joined(texts: Utf8, spans: Spans) -> pl.Series:
    """What `cut` gives, as one string with a line break after each span."""
    data, offsets = kernels.cut(texts.data, *spans, 1)
    return Utf8(data, offsets[[0, -1]]).to_series()


def in_context(texts: Utf8, spans: Spans) -> pl.Series:
    """Each span with the text around it, parted from it by bytes 1 and 2."""
    return Utf8(
        *kernels.in_context(texts.data, *spans, *spans.widened(texts, CONTEXT_BYTES))
    ).to_series()


def splice(texts: Utf8, spans: Spans, fills: pl.Series) -> tuple[Indices, pl.Series]:
    """The rows that hold the merged `spans`, and their texts with `fills` in place of those."""
    rows, counts = np.unique(spans.rows(texts), return_counts=True)
    return rows, Utf8(*kernels.splice(*texts, rows, counts, *spans, *Utf8.of(fills))).to_series()
