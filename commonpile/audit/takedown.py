"""Records a takedown, and says what already holds the text."""

from dataclasses import asdict
from functools import partial

import polars as pl

from commonpile.audit.purge import purge, restore_purged
from commonpile.audit.readers import Readers
from commonpile.corpus.takedown_pass import remember_named
from commonpile.engine.engine import Engine
from commonpile.rights.selectors import Kind
from commonpile.rights.takedowns import Register, Removals, Takedown
from commonpile.store.leases import lease
from commonpile.store.lineage import lineage
from commonpile.store.manifest import Json
from commonpile.store.references import pinned_manifests, releases
from commonpile.store.store import Store
from commonpile.store.tables import get_table

LISTED_DOCUMENTS = 100
FOUND_SCHEMA = pl.Schema(dict.fromkeys(("source", "id", "file", "manifest"), pl.String()))


def take_down(
    store: Store, engine: Engine, kind: Kind, value: str, note: str = "", *, erase: bool = False
) -> Json:
    """Returns the receipt."""
    with lease(store, exclusive=erase):
        register = Register(store)
        entry = register.add(kind, value, note, purge=erase)
        found = _holdings(register, engine, entry)
        documents = found.select("source", "id").unique().sort("source", "id")
        readers = Readers(store)
        first_steps = readers.first_steps(documents)
        receipt = {
            "takedown": {"id": entry.id, **asdict(entry)},
            "documents": documents.height,
            "listed": documents.head(LISTED_DOCUMENTS).to_dicts(),
            "releases": _releases_holding(store, found),
            "checkpoints": [
                {
                    "run": run,
                    "first_step": step,
                    "checkpoints": [
                        int(at)
                        for at in readers.runs[run].get("checkpoints", {})
                        if int(at) >= step
                    ],
                }
                for run, step in first_steps.items()
            ],
            "weights": "The weights of these checkpoints, and of models from them, are unchanged.",
            "dumps": sorted(
                {f"{source}: {file}" for source, file in found.select("source", "file").iter_rows()}
            ),
        }
        if erase:
            receipt["cannot_resume"] = readers.could_read(documents)
            receipt["objects_rewritten"] = purge(store, engine)
    return receipt


def withdraw(store: Store, id: str) -> Takedown:
    with lease(store):
        entry = Register(store).withdraw(id)
        if entry.state == "purged":
            restore_purged(store)
    return entry


def _holdings(register: Register, engine: Engine, entry: Takedown) -> pl.DataFrame:
    """The named documents and their copies, in every version of a source that the store keeps."""
    store = register.store
    versions = [
        (manifest.asset.partition("/")[0], manifest.digest, store.content(manifest))
        for manifest in pinned_manifests(store)
        if manifest.asset.endswith("/filtered")
    ]
    for source, _, filtered in versions:
        remember_named(register, {source: filtered})
    removals = register.removals(only=[entry])
    found = [FOUND_SCHEMA.to_frame()]
    for source, manifest, filtered in versions:
        ledger = get_table(
            store, filtered["ledger"], ["id", "url", "authors", "file", "shard", "row"]
        )
        shards = list(zip(filtered["raw_shards"], filtered["shards"], strict=True))
        copies = engine.map(partial(_copies_in, store, removals), shards, source)
        places = [shard * 2**32 + row for shard, rows in enumerate(copies) for row in rows]
        is_copy = (pl.col("shard").cast(pl.Int64) * 2**32 + pl.col("row")).is_in(places)
        rows = ledger.filter(removals.named(source, ledger).is_not_null() | is_copy)
        found.append(
            rows.with_columns(source=pl.lit(source), manifest=pl.lit(manifest)).select(
                FOUND_SCHEMA.names()
            )
        )
    return pl.concat(found)


def _copies_in(store: Store, removals: Removals, versions: tuple[str, str]) -> set[int]:
    texts = (get_table(store, shard, ["text"])["text"] for shard in versions)
    return {row for column in texts for row in removals.copies(column)["row"]}


def _releases_holding(store: Store, found: pl.DataFrame) -> list[str]:
    holding = set(found["manifest"])
    return [
        release["name"]
        for release in releases(store)
        if any(
            manifest.digest in holding
            for manifest in lineage(
                store, map(store.manifest_by_digest, release["manifests"].values())
            )
        )
    ]
