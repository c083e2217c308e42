"""Exact containment: spills hashes to the store, then finds each one's first holder by range."""

import uuid
from collections.abc import Callable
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
from commonpile.engine.build import Build
from commonpile.store.store import Store
from commonpile.store.tables import get_table
from commonpile.text.hashing import U64
from commonpile.text.utf8 import kernel

Flags = NDArray[np.bool_]
HashTexts = Callable[[pl.Series, Flags], tuple[NDArray[np.uint64], NDArray[np.int64]]]
"""Given texts and which of them are being judged: all hashes, and where each text's begin."""

BYTES_PER_POSTING = 64
"""While its range is in memory, with its slots in the table."""
_NOBODY = np.uint32(2**32 - 1)


def containment(
    build: Build,
    survivors: Survivors,
    involved: Flags,
    judged: Flags,
    hash_texts: HashTexts,
    memory_mb: float,
) -> pl.DataFrame:
    """`rank`, `value` and `partner` of each judged document that has any hashes.

    The value is the share of its distinct hashes that an earlier involved document holds. The
    partner is the first holder of most of them, the earliest on a tie.
    """
    folder = f"scratch/{uuid.uuid4().hex}"
    members = survivors.by_shard(pl.Series(np.flatnonzero(involved)))
    tasks = [(f"{folder}/{number}", *member) for number, member in enumerate(members)]
    files = [name for name, _, _ in tasks]
    owned = pl.DataFrame(schema={"pair": pl.UInt64, "count": pl.UInt32})
    try:
        spill = partial(_spill, build.store, judged, hash_texts)
        postings = sum(build.engine.map(spill, tasks, "hashing"))
        ranges = hash_ranges(postings * BYTES_PER_POSTING, memory_mb, build.engine.workers)
        count = partial(_count_owners, build.store, files, judged)
        counted: list[pl.DataFrame] = []
        for found in build.engine.map(count, ranges, "verifying"):
            counted.append(found)
            if sum(map(len, counted)) > max(len(owned), 1_000_000):
                owned, counted = _summed([owned, *counted]), []
        owned = _summed([owned, *counted])
    finally:
        build.store.backend.delete_all(folder)

    rank, owner = (
        (pl.col("pair") // 2**32).cast(pl.UInt32),
        (pl.col("pair") % 2**32).cast(pl.UInt32),
    )
    earlier = pl.col("owner") != pl.col("rank")
    return (
        owned.select("count", rank=rank, owner=owner)
        .with_columns(seen=pl.col("count") * earlier)
        .sort("seen", "owner", descending=[True, False])
        .group_by("rank")
        .agg(value=pl.col("seen").sum() / pl.col("count").sum(), partner=pl.col("owner").first())
    )


def _summed(counts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(counts).group_by("pair").sum()


def _spill(
    store: Store, judged: Flags, hash_texts: HashTexts, task: tuple[str, str, pl.DataFrame]
) -> int:
    name, shard, places = task
    ranks = places["rank"].to_numpy(writable=True)
    texts = get_table(store, shard, ["text"])["text"].gather(places["row"])
    postings = postings_by_bucket(*hash_texts(texts, judged[ranks]), ranks)
    store.backend.write(name, bucket_file(postings["hash"], postings))
    return len(postings)


def _count_owners(store: Store, files: list[str], judged: Flags, hashes: HashRange) -> pl.DataFrame:
    parts = [part.view(np.uint8) for part in read_range(store, files, hashes, POSTING)]
    postings = np.concatenate([np.empty(0, np.uint8), *parts]).view(POSTING)
    pairs, counts = np.unique(_owner_pairs(postings, hashes.bits, judged), return_counts=True)
    return pl.DataFrame({"pair": pairs, "count": counts.astype(np.uint32)})


@kernel
def _owner_pairs(postings: NDArray, range_bits: int, judged: Flags) -> NDArray[np.uint64]:
    """`rank << 32 | owner` for each distinct hash of each judged document."""
    table_bits = 4
    while 2**table_bits < 3 * len(postings) // 2:
        table_bits += 1
    keys, mask = np.empty(2**table_bits, np.uint64), U64(2**table_bits - 1)
    owners, latest = np.full(len(keys), _NOBODY), np.full(len(keys), _NOBODY)
    pairs, used = np.empty(len(postings), np.uint64), 0
    for posting in postings:
        slot = posting.hash << U64(range_bits) >> U64(64 - table_bits)
        while owners[slot] != _NOBODY and keys[slot] != posting.hash:
            slot = slot + U64(1) & mask
        keys[slot], owners[slot] = posting.hash, min(owners[slot], posting.rank)
        # No other document's posting of a hash comes between a document's repeats of it.
        if judged[posting.rank] and latest[slot] != posting.rank:
            pairs[used] = U64(posting.rank) << U64(32) | slot
            used += 1
        latest[slot] = posting.rank
    for at in range(used):
        pairs[at] = pairs[at] >> U64(32) << U64(32) | U64(owners[pairs[at] & U64(_NOBODY)])
    return pairs[:used]
