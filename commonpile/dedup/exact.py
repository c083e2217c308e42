"""Passes that drop a document when an earlier one has the same key."""

import polars as pl

from commonpile.corpus.verdicts import Findings, Survivors
from commonpile.engine.build import Build


def exact_duplicates(_build: Build, survivors: Survivors) -> Findings:
    return Findings(repeats_of(survivors.documents["text_digest"], "same text"))


def repeats_of(keys: pl.Series, reason: str, preference: pl.Series | None = None) -> pl.DataFrame:
    """Drops all but one document of each key: the highest `preference`, then the earliest.

    `keys` is in rank order. A null key matches nothing.
    """
    ranked = keys.to_frame("key").with_row_index("rank")
    if preference is not None:
        ranked = ranked.sort(preference, descending=True, nulls_last=True, maintain_order=True)
    return (
        ranked.drop_nulls()
        .with_columns(partner=pl.col("rank").first().over("key"))
        .filter(pl.col("rank") != pl.col("partner"))
        .select("rank", reason=pl.lit(reason), value=pl.lit(1.0), partner="partner")
    )
