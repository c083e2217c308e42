"""The lasting index of bands: one file for each shard, read a hash range at a time."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.corpus.verdicts import Survivors
from commonpile.dedup.buckets import (
    POSTING,
    HashRange,
    bucket_file,
    hash_ranges,
    postings_by_bucket,
    read_range,
)
from commonpile.dedup.minhash_signatures import Banding, band_keys, shingles
from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.store.manifest import Json
from commonpile.store.store import Store
from commonpile.store.tables import get_table
from commonpile.text.utf8 import Utf8

VERSION = 1
REACH = 4
"""A document is compared with this many of a bucket's first members, and of those just before it.
That is all of a small bucket, and keeps the work on a large one linear."""
_ABSENT = -1
_WORKING_BYTES = 64
"""What one posting takes while its range is sorted and paired."""


@dataclass(frozen=True)
class BandIndex:
    store: Store
    parts: list[Json]
    rank_of_row: list[NDArray[np.int64]]
    bands: int

    @classmethod
    def build(cls, build: Build, survivors: Survivors, width: int, banding: Banding) -> "BandIndex":
        scheme = [
            "bands",
            VERSION,
            width,
            banding.permutations.tolist(),
            banding.bands,
            banding.rows,
        ]
        sign = partial(_index_shard, build.store, width, banding)
        parts, members = survivors.map_shards(build, sign, digest(scheme), "signing")
        rank_of_row = [np.full(part["rows"], _ABSENT) for part in parts]
        for ranks, places in zip(rank_of_row, members, strict=True):
            ranks[places["row"].to_numpy()] = places["rank"].to_numpy()
        return cls(build.store, parts, rank_of_row, banding.bands)

    def ranges(self, memory_mb: float, workers: int) -> list[HashRange]:
        postings = self.bands * sum(part["rows"] for part in self.parts)
        return hash_ranges(_WORKING_BYTES * postings, memory_mb, workers)

    def pairs(self, wanted: NDArray[np.bool_] | None, hashes: HashRange) -> pl.DataFrame:
        """Each `rank` with an earlier `partner` in one of its buckets.

        That is the bucket's first member or, for the ranks `wanted`, any other within reach.
        """
        keys, ranks = self._sorted(hashes)
        begins = np.r_[True, keys[1:] != keys[:-1]][: len(keys)]
        later = np.flatnonzero(~begins if wanted is None else ~begins & wanted[ranks])
        first = np.flatnonzero(begins)[np.cumsum(begins)[later] - 1]
        if wanted is None:
            return pl.DataFrame({"rank": ranks[later], "partner": ranks[first]}).unique()
        found = []
        for step in range(1, REACH + 1):
            for other in (later - step, first + step % REACH):
                fits = (first < other) & (other < later)
                found.append(
                    pl.DataFrame({"rank": ranks[later[fits]], "partner": ranks[other[fits]]})
                )
        return pl.concat(found).unique()

    def _sorted(self, hashes: HashRange) -> tuple[NDArray[np.uint64], NDArray[np.uint32]]:
        tables = []
        slices = read_range(self.store, (part["bands"] for part in self.parts), hashes, POSTING)
        for stored, rank_of_row in zip(slices, self.rank_of_row, strict=True):
            ranks = rank_of_row[stored["rank"]]
            live = ranks != _ABSENT
            tables.append(
                pl.DataFrame({"key": stored["hash"][live], "rank": ranks[live].astype(np.uint32)})
            )
        table = pl.concat(tables).sort("key", "rank")
        return table["key"].to_numpy(), table["rank"].to_numpy()


def _index_shard(store: Store, width: int, banding: Banding, shard: str) -> Json:
    texts = get_table(store, shard, ["text"])["text"]
    present = texts.is_not_null().arg_true().to_numpy(writable=True)
    keys = band_keys(*shingles(*Utf8.of(texts.drop_nulls()), width), banding)
    postings = postings_by_bucket(keys, np.arange(len(present) + 1) * banding.bands, present)
    file = bucket_file(postings["hash"], postings)
    return {"bands": store.put(file, ".bands"), "rows": len(texts)}
