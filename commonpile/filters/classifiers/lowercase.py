"""Python's `str.lower`, applied to single words inside kernels, which spares a pass over the text."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.text.masks import lean_helper
from commonpile.text.utf8 import decode

_IRREGULAR = "Σİ"
"""Sigma's small form depends on its neighbours, and the dotted I becomes two characters."""
_CASED_POINTS = 0x20000


def lowercase_table() -> NDArray[np.uint32]:
    table = np.arange(_CASED_POINTS, dtype=np.uint32)
    return np.strings.lower(table.view("U1")).view(np.uint32)


def with_irregulars_lowered(texts: pl.Series) -> pl.Series:
    """Lower-cases the few texts for which the table is not enough."""
    rows = texts.str.contains(f"[{_IRREGULAR}]").arg_true()
    return texts.clone().scatter(rows, texts[rows].str.to_lowercase()) if len(rows) else texts


@lean_helper
def copy_lowered(
    table: NDArray[np.uint32],
    data: NDArray[np.uint8],
    at: int,
    stop: int,
    out: NDArray[np.uint8],
    size: int,
) -> int:
    """Appends `data[at:stop]`, up to half as long again, to `out[:size]`. Gives the new size."""
    while at < stop:
        point, length = decode(data, at)
        at += length
        if point < len(table):
            point = np.int64(table[point])
        if point < 0x80:
            out[size] = point
            size += 1
            continue
        following = 1 + (point >= 0x800) + (point >= 0x10000)
        out[size] = 0xFF80 >> following | point >> 6 * following
        for index in range(following):
            out[size + following - index] = 0x80 | point >> 6 * index & 0x3F
        size += following + 1
    return size
