"""Drops a document whose word shingles are nearly those of one earlier document.

Documents that agree on a band of their MinHash signatures are candidates, and every drop is
verified by the exact Jaccard similarity. The earlier document may itself be a duplicate.
"""

from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.corpus.verdicts import Findings, Survivors
from commonpile.dedup.minhash_bands import BandIndex
from commonpile.dedup.minhash_jaccard import ShingleSets
from commonpile.dedup.minhash_signatures import Banding
from commonpile.engine.build import Build
from commonpile.recipe.corpus import MinHash

REASON = "nearly the shingles of an earlier document"


def minhash_duplicates(
    build: Build, survivors: Survivors, settings: MinHash, memory_mb: float
) -> Findings:
    if survivors.documents.is_empty():
        return Findings()
    banding = Banding.of(settings.threshold, settings.permutations)
    index = BandIndex.build(build, survivors, settings.shingle_words, banding)
    ranges = index.ranges(memory_mb, build.engine.workers)
    content = {"index": index.parts}

    def candidates(wanted: NDArray[np.bool_] | None) -> pl.DataFrame:
        found = build.engine.map(partial(index.pairs, wanted), ranges, "finding candidates")
        return pl.concat(found).unique().sort("rank", "partner")

    def matches(pairs: pl.DataFrame, sets: ShingleSets) -> pl.DataFrame:
        scored = pairs.with_columns(sets.similarities(pairs, memory_mb))
        return scored.filter(pl.col("value") >= settings.threshold).unique("rank", keep="first")

    # A bucket's first member settles most of the rest, so a cluster of copies costs a pair each.
    leading = candidates(None)
    if leading.is_empty():
        return Findings(content=content, summary={"candidates": 0})
    involved = pl.concat([leading["rank"], leading["partner"]]).unique()
    with build.store.scratch() as folder:
        sets = ShingleSets.write(
            build, survivors, involved, settings.shingle_words, folder / "sets"
        )
        drops = matches(leading, sets)
        unsettled = np.ones(survivors.documents.height, np.bool_)
        unsettled[drops["rank"].to_numpy()] = False
        drops = pl.concat([drops, matches(candidates(unsettled), sets)])
    return Findings(
        drops.select("rank", reason=pl.lit(REASON), value="value", partner="partner"),
        content,
        {"candidates": leading["rank"].n_unique()},
    )
