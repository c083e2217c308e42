"""The pass that drops what the takedown register names, and its copies."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from commonpile.corpus.verdicts import DROPS_SCHEMA, Findings, Survivors
from commonpile.dedup.gram_table import GramTable
from commonpile.engine.build import Build
from commonpile.engine.engine import Engine
from commonpile.rights.removals import NAMING_COLUMNS, Removals, copies_in
from commonpile.rights.takedowns import Register
from commonpile.store.manifest import Json
from commonpile.store.store import Store
from commonpile.store.tables import get_table

NAMED_SCHEMA = pl.Schema({"source": pl.String(), "id": pl.String(), "entry": pl.String()})


def taken_down(build: Build, survivors: Survivors) -> Findings:
    naming = Removals.of(build.store)
    if not naming.entries:
        return Findings()
    named = remember_named(naming, build.engine, survivors.sources)
    ranked = survivors.documents.select("source", "id").with_row_index("rank")
    drops = [
        ranked.join(named, ["source", "id"]).select(
            "rank", reason="takedown " + pl.col("entry"), value=1.0
        )
    ]

    removals = Removals.of(build.store)
    work = partial(_copies_in, build.store, removals.grams)
    found, members = survivors.map_shards(build, work, ["copies", removals.digest], "takedowns")
    for places, copies in zip(members, found, strict=True):
        if copies["row"]:
            rows = places.join(pl.DataFrame(copies).cast({"row": pl.UInt32}), "row")
            drops.append(
                rows.select("rank", reason="copy of takedown " + pl.col("entry"), value="value")
            )
    every = pl.concat([DROPS_SCHEMA.to_frame(), *drops], how="diagonal_relaxed")
    copied = {entry for copies in found for entry in copies["entry"]}
    return Findings(
        every.unique("rank", keep="first"),
        summary={
            "entries": [entry.id for entry in removals.entries],
            "register": removals.digest,
            # An erased text copies nothing, so these entries' copies are still stored.
            "to_purge_again": [
                entry.id
                for entry in removals.entries
                if entry.state == "purged" and entry.id in copied
            ],
        },
    )


def remember_named(removals: Removals, engine: Engine, sources: Mapping[str, Json]) -> pl.DataFrame:
    """Finds the named documents in each ledger, dropped ones too, and keeps their grams.

    A document's grams are kept for only the first of these entries that names it.
    """
    store = removals.store
    found, tasks = [NAMED_SCHEMA.to_frame()], []
    for source, filtered in sources.items():
        ledger = get_table(store, filtered["ledger"], [*NAMING_COLUMNS, "shard", "row"])
        named = ledger.with_columns(removals.named(source, ledger)).drop_nulls(["entry", "shard"])
        for (shard,), rows in named.select("shard", "row", "entry").group_by("shard"):
            tasks.append((filtered["raw_shards"][shard], filtered["shards"][shard], rows))
        found.append(named.select(pl.lit(source).alias("source"), "id", "entry"))
    list(engine.map(partial(_remember, store), tasks, "hashing"))
    return pl.concat(found)


def _remember(store: Store, task: tuple[str, str, pl.DataFrame]) -> None:
    *shards, rows = task
    raw, filtered = (get_table(store, shard, ["text"])["text"][rows["row"]] for shard in shards)
    for (entry,), own in rows.with_columns(raw=raw, filtered=filtered).group_by("entry"):
        Register(store).remember(entry, own["raw"])
        Register(store).remember(entry, own["filtered"].filter(own["filtered"] != own["raw"]))


def _copies_in(store: Store, grams: GramTable, shard: str) -> Json:
    return copies_in(grams, get_table(store, shard, ["text"])["text"]).to_dict(as_series=False)
