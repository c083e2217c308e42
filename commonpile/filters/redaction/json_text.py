"""Lets JSON be searched as plain text, keys as context included, and stay JSON when spliced."""

import numpy as np
import polars as pl

from commonpile.text.utf8 import Utf8


def mask_escapes(texts: pl.Series) -> pl.Series:
    """Each escape becomes as many letters or spaces, so that no match begins or ends inside one."""
    return (
        texts.str.replace_all(r"\\[^u]", "  ")
        .str.replace_all(r"\\u(?i:00[c-f][0-9a-f]|0[1-4][0-9a-f]{2}|1e[0-9a-f]{2})", "x" * 6)
        .str.replace_all(r"\\u[0-9a-fA-F]{4}", " " * 6)
    )


def keep_valid(masked: pl.Series, spans: pl.DataFrame) -> pl.DataFrame:
    """Quotes the placeholders that stand for JSON numbers."""
    data, offsets = Utf8.of(masked)
    quotes = np.flatnonzero(data == ord('"'))
    firsts = offsets[spans["row"].to_numpy()]
    earlier = np.searchsorted(quotes, firsts + spans["start"].to_numpy())
    in_string = pl.Series((earlier - np.searchsorted(quotes, firsts)) % 2 == 1)
    quoted = pl.format('"{}"', "placeholder")
    return spans.with_columns(placeholder=pl.when(in_string).then("placeholder").otherwise(quoted))
