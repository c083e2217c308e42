"""Samples that seldom change: a source's training documents of lowest order."""

import polars as pl


def training_sample(
    documents: pl.DataFrame, size: float, longest: int | None = None
) -> pl.DataFrame:
    """The first documents that together reach `size` bytes, counting `longest` at most of each."""
    counted = pl.col("bytes").cast(pl.Int64).clip(upper_bound=longest)
    return documents.filter(pl.col("split") == "train").filter(counted.cum_sum() - counted < size)
