"""Lets JSON be searched as plain text, keys as context included, and stay JSON when spliced."""

import numpy as np
import polars as pl

from commonpile.filters.spans import Spans
from commonpile.text.utf8 import Utf8

_LETTER = r"\\u(?i:00[c-f][0-9a-f]|0[1-4][0-9a-f]{2}|1e[0-9a-f]{2})"


def mask_escapes(texts: pl.Series) -> pl.Series:
    """Each escape becomes as many letters or spaces, so that no match begins or ends inside one."""
    if not texts.str.contains("\\", literal=True).any():
        return texts
    masked = texts.str.replace_all(r"\\[^u]", "  ").str.replace_all(_LETTER, "x" * 6)
    return masked.str.replace_all(r"\\u[0-9a-fA-F]{4}", " " * 6)


def outside_strings(masked: Utf8, spans: Spans) -> np.ndarray:
    """Which spans are JSON numbers, whose placeholders need quotes."""
    quotes = np.flatnonzero(masked.data == ord('"'))
    firsts = masked.offsets[spans.rows(masked)]
    return (np.searchsorted(quotes, spans.starts) - np.searchsorted(quotes, firsts)) % 2 == 0
