"""The pass that drops what the takedown register names, and its copies."""

from collections.abc import Mapping
from functools import partial

import polars as pl

from commonpile.corpus.verdicts import DROPS_SCHEMA, Findings, Survivors
from commonpile.engine.build import Build
from commonpile.rights.takedowns import NAMING_COLUMNS, Register, Removals
from commonpile.store.manifest import Json
from commonpile.store.store import Store
from commonpile.store.tables import get_table

NAMED_SCHEMA = pl.Schema({"source": pl.String(), "id": pl.String(), "entry": pl.String()})


def taken_down(build: Build, survivors: Survivors) -> Findings:
    register = Register(build.store)
    if not register.in_force():
        return Findings()
    named = remember_named(register, survivors.sources)
    ranked = survivors.documents.select("source", "id").with_row_index("rank")
    drops = [
        ranked.join(named, ["source", "id"]).select(
            "rank", reason="takedown " + pl.col("entry"), value=1.0
        )
    ]

    removals = register.removals()
    work = partial(_copies_in, build.store, removals)
    found, members = survivors.map_shards(build, work, ["copies", removals.digest], "takedowns")
    for places, copies in zip(members, found, strict=True):
        if copies["row"]:
            rows = places.join(pl.DataFrame(copies).cast({"row": pl.UInt32}), "row")
            drops.append(
                rows.select("rank", reason="copy of takedown " + pl.col("entry"), value="value")
            )
    every = pl.concat([DROPS_SCHEMA.to_frame(), *drops], how="diagonal_relaxed")
    return Findings(
        every.unique("rank", keep="first"),
        summary={"entries": [entry.id for entry in removals.entries], "register": removals.digest},
    )


def remember_named(register: Register, sources: Mapping[str, Json]) -> pl.DataFrame:
    """Finds the named documents in each ledger, dropped ones too, and keeps their grams."""
    store, removals = register.store, register.removals(grams=False)
    found = [NAMED_SCHEMA.to_frame()]
    for source, filtered in sources.items():
        ledger = get_table(store, filtered["ledger"], [*NAMING_COLUMNS, "shard", "row"])
        named = ledger.with_columns(removals.named(source, ledger)).drop_nulls(["entry", "shard"])
        for (shard, entry), rows in named.group_by("shard", "entry"):
            for kind in ("raw_shards", "shards"):
                texts = get_table(store, filtered[kind][shard], ["text"])["text"]
                register.remember(entry, texts.gather(rows["row"]))
        found.append(named.select(pl.lit(source).alias("source"), "id", "entry"))
    return pl.concat(found)


def _copies_in(store: Store, removals: Removals, shard: str) -> Json:
    return removals.copies(get_table(store, shard, ["text"])["text"]).to_dict(as_series=False)
