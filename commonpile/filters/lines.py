"""A column of texts as one table of lines, and back."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.text.utf8 import Utf8

PAGE_NUMBER = r"(?:(?i:page|p\.) ?)?[\[(–—-]? ?\d{1,4} ?[\])–—-]?(?: of \d{1,4})?"


def split_lines(texts: pl.Series) -> pl.DataFrame:
    """`row` and `line`, which keeps its line break. Every text has at least one line."""
    lines = texts.str.split("\n", inclusive=True).alias("line")
    table = lines.to_frame().with_row_index("row")
    return table.explode("line", empty_as_null=True).with_columns(pl.col("line").fill_null(""))


def join_lines(rows: pl.Series, lines: pl.Series, texts: int) -> pl.Series:
    """Undoes `split_lines` for so many texts. Lines may have been emptied or left out."""
    data, offsets = Utf8.of(lines)
    firsts: NDArray[np.intp] = np.searchsorted(rows.to_numpy(), np.arange(texts + 1))
    return Utf8(data, offsets[firsts]).to_series()
