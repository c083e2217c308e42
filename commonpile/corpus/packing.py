"""Packing by site, as a sampling order. Documents stay separate, each with its own licence."""

import numpy as np
import polars as pl

from commonpile.store.store import Store
from commonpile.store.tables import get_table
from commonpile.text.hashing import hash64
from commonpile.text.urls import host_of

PACK_BYTES = 64_000
"""A few contexts' worth. Whole sites would make a sample of the first documents one of few sites."""
_PLACE_IN_PACK = np.uint64(2**20 - 1)


def packed_by_site(store: Store, ledger: str, documents: pl.DataFrame) -> pl.DataFrame:
    """`documents`, reordered so that those of one host come in runs of up to about PACK_BYTES."""
    urls = get_table(store, ledger, ["id", "url", "stage"]).filter(pl.col("stage").is_null())
    located = documents.join(urls, "id", "left", maintain_order="left")
    host = pl.when(host_of(pl.col("url")) != "").then(host_of(pl.col("url")))
    sites = located.with_columns(host=host).select(
        "host", size=pl.col("bytes").cast(pl.Int64).sum().over("host")
    )
    # A power of two, so that a site's documents change packs only when it has doubled.
    packs = 2 ** np.ceil(np.log2(np.maximum(sites["size"].to_numpy() / PACK_BYTES, 1)))
    order = documents["order"].to_numpy()
    pack = pl.Series((order >> np.uint64(20)) % packs.astype(np.uint64)).cast(pl.String)
    packed = hash64(sites["host"] + "\0" + pack).to_numpy() & ~_PLACE_IN_PACK
    order = np.where(sites["host"].is_null().to_numpy(), order, packed | order & _PLACE_IN_PACK)
    return documents.with_columns(order=order).sort("order", "id")
