"""The licence gate: nothing is admitted without evidence of an open licence."""

from typing import ClassVar

import polars as pl

from commonpile.recipe.settings import Settings


class Gate(Settings):
    version: ClassVar[int] = 1

    allow: tuple[str, ...] = ()
    grant: str | None = None

    def apply(self, batch: pl.DataFrame) -> pl.DataFrame:
        """`license` (SPDX), `evidence` and `reason` (null if admitted) for each document."""
        return batch.select(
            "license",
            "evidence",
            reason=pl.coalesce(
                "refusal", pl.when(pl.col("license").is_null()).then(pl.lit("no licence"))
            ),
        )
