"""Finds what takedowns remove, in one version of a source."""

from collections.abc import Callable, Iterable
from functools import partial

import polars as pl

from commonpile.engine.engine import Engine
from commonpile.rights.takedowns import NAMING_COLUMNS, Removals
from commonpile.store.manifest import Json
from commonpile.store.store import Store
from commonpile.store.tables import get_table

Search = Callable[[pl.Series], Iterable[int]]
"""From a shard's texts to the rows that match."""


def taken_down_rows(
    store: Store, engine: Engine, removals: Removals, source: str, filtered: Json
) -> pl.DataFrame:
    """The `id` and `file` of each record that is named or is a copy, dropped ones too."""
    ledger = get_table(store, filtered["ledger"], [*NAMING_COLUMNS, "file", "shard", "row"])
    is_copy = (
        pl.lit(False)
        if removals.grams.is_empty() or not has_text(store, filtered)
        else whose_text(store, engine, filtered, partial(_copies, removals), source)
    )
    return ledger.filter(removals.named(source, ledger).is_not_null() | is_copy).select(
        "id", "file"
    )


def whose_text(store: Store, engine: Engine, filtered: Json, search: Search, label: str) -> pl.Expr:
    """True for the ledger's rows whose text matches, before or after filtering."""
    shards = list(zip(filtered["raw_shards"], filtered["shards"], strict=True))
    found = engine.map(partial(_search_both, store, search), shards, label)
    places = [shard * 2**32 + row for shard, rows in enumerate(found) for row in rows]
    return (pl.col("shard").cast(pl.Int64) * 2**32 + pl.col("row")).is_in(places)


def has_text(store: Store, filtered: Json) -> bool:
    """`gc` leaves only the ledger of a version that nothing but a replaced model refers to."""
    replaced = store.replacements()
    shards = (*filtered["raw_shards"], *filtered["shards"])
    return all(store.backend.exists(replaced.get(shard, shard)) for shard in shards)


def _search_both(store: Store, search: Search, shards: tuple[str, str]) -> set[int]:
    return {row for shard in shards for row in search(get_table(store, shard, ["text"])["text"])}


def _copies(removals: Removals, texts: pl.Series) -> pl.Series:
    return removals.copies(texts)["row"]
