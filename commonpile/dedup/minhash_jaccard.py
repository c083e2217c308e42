"""The exact Jaccard similarity of pairs of documents, from shingle sets that wait on disk."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from commonpile.corpus.verdicts import Survivors
from commonpile.dedup.grams import Hashes, Offsets
from commonpile.dedup.minhash_signatures import shingles
from commonpile.engine.build import Build
from commonpile.store.store import Store
from commonpile.store.tables import get_table
from commonpile.text.utf8 import Utf8, kernel


@dataclass(frozen=True)
class ShingleSets:
    file: Path
    spans: NDArray[np.int64]
    """For each rank, where its sorted distinct hashes start and stop in the file."""

    @classmethod
    def write(
        cls, build: Build, survivors: Survivors, ranks: pl.Series, width: int, file: Path
    ) -> "ShingleSets":
        spans, written = np.zeros((survivors.documents.height, 2), np.int64), 0
        work = partial(_sets_in_shard, build.store, width)
        with file.open("wb") as out:
            for own, hashes, starts in build.engine.map(
                work, survivors.by_shard(ranks), "shingling"
            ):
                spans[own] = written + np.column_stack([starts[:-1], starts[1:]])
                written += len(hashes)
                out.write(hashes.data)
        return cls(file, spans)

    def similarities(self, pairs: pl.DataFrame, memory_mb: float) -> pl.Series:
        """Of each `rank` and its `partner`."""
        ranks = pairs.select("rank", "partner").to_numpy(order="c")
        sizes = np.diff(self.spans)[ranks, 0].sum(axis=1)
        batch_of = np.cumsum(8 * sizes) // (memory_mb * 1e6)
        # Mapped anew for each batch, so that the pages that it read are given back.
        values = [
            _jaccard(np.asarray(np.memmap(self.file, np.uint64, "r")), self.spans, batch)
            for batch in np.split(ranks, np.flatnonzero(np.diff(batch_of)) + 1)
        ]
        return pl.Series("value", np.concatenate(values))


def _sets_in_shard(
    store: Store, width: int, task: tuple[str, pl.DataFrame]
) -> tuple[NDArray[np.uint32], Hashes, Offsets]:
    shard, places = task
    texts = get_table(store, shard, ["text"])["text"].gather(places["row"])
    hashes, starts = shingles(*Utf8.of(texts), width)
    ordered = pl.Series(pa.LargeListArray.from_arrays(starts, hashes)).list.sort()
    return places["rank"].to_numpy(), *_distinct(ordered.explode().to_numpy(writable=True), starts)


@kernel
def _distinct(ordered: Hashes, starts: Offsets) -> tuple[Hashes, Offsets]:
    kept, used = np.zeros_like(starts), 0
    for text in range(len(starts) - 1):
        for at in range(starts[text], starts[text + 1]):
            if at == starts[text] or ordered[at] != ordered[used - 1]:
                ordered[used] = ordered[at]
                used += 1
        kept[text + 1] = used
    return ordered[:used], kept


@kernel
def _jaccard(
    hashes: Hashes, spans: NDArray[np.int64], pairs: NDArray[np.uint32]
) -> NDArray[np.float64]:
    values = np.empty(len(pairs))
    for pair in range(len(pairs)):
        (one, one_stop), (other, other_stop) = spans[pairs[pair, 0]], spans[pairs[pair, 1]]
        total, shared = one_stop - one + other_stop - other, 0
        while one < one_stop and other < other_stop:
            left, right = hashes[one], hashes[other]
            shared += left == right
            one += left <= right
            other += right <= left
        values[pair] = shared / (total - shared)
    return values
