"""Records a takedown, and says what already holds the text."""

import shutil
from collections.abc import Collection
from dataclasses import asdict

import polars as pl

from commonpile.audit.examples import assets_quoting
from commonpile.audit.holdings import Holdings, has_text
from commonpile.audit.readers import Readers
from commonpile.corpus.takedown_pass import remember_named
from commonpile.engine.engine import Engine
from commonpile.removal.purge import purge, restore_purged
from commonpile.rights.removals import Removals
from commonpile.rights.selectors import Kind
from commonpile.rights.takedowns import Register, Takedown
from commonpile.store.leases import lease
from commonpile.store.lineage import ancestors, filtered_sources, lineage, trained_manifests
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
        known = register.entries()
        entry = register.add(kind, value, note, purge=erase)
        if entry not in known:  # the report quotes documents; the next run writes it again
            shutil.rmtree(store.local_folder("report"))
        holdings = Holdings(store, engine)
        found = _found(holdings, entry)
        documents = found.select("source", "id").unique().sort("source", "id")
        readers = Readers(store)
        first_steps = readers.first_steps(documents)
        receipt = {
            "takedown": {"id": entry.id, **asdict(entry)},
            "documents": documents.height,
            "listed": documents.head(LISTED_DOCUMENTS).to_dicts(),
            "releases": [r["name"] for r in releases(store) if _holds_text(store, r, found)],
            "released_models": [
                r["name"] for r in releases(store) if _holds_model(store, r, readers, first_steps)
            ],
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
            "dumps": _dumps_holding(found),
        }
        if erase:
            receipt["quoted_by"] = assets_quoting(store, documents)
            receipt["cannot_resume"] = readers.could_read(documents)
            receipt["objects_rewritten"] = purge(holdings)
    return receipt


def withdraw(store: Store, id: str) -> Takedown:
    with lease(store):
        entry = Register(store).withdraw(id)
        if entry.state == "purged":
            restore_purged(store)
    return entry


def _found(holdings: Holdings, entry: Takedown) -> pl.DataFrame:
    """The named documents and their copies, in every version of a source that the store knows."""
    store = holdings.store
    roots = [*pinned_manifests(store), *trained_manifests(store)]
    versions = filtered_sources(store, lineage(store, roots))
    naming = Removals.of(store, only=[entry])
    for source, _, filtered in versions:
        if has_text(store, filtered):
            remember_named(naming, holdings.engine, {source: filtered})
    removals = Removals.of(store, only=[entry])
    found = (
        holdings.taken_down_rows(removals, source, filtered)
        .with_columns(source=pl.lit(source), manifest=pl.lit(manifest))
        .select(FOUND_SCHEMA.names())
        for source, manifest, filtered in versions
    )
    return pl.concat([FOUND_SCHEMA.to_frame(), *found])


def _holds_text(store: Store, release: Json, found: pl.DataFrame) -> bool:
    for source in release["indexes"].keys() & set(found["source"]):
        corpus = store.manifest_by_digest(release["manifests"][f"corpus/{source}"])
        theirs = found.filter(manifest=ancestors(store, corpus)[f"{source}/filtered"].digest)
        if get_table(store, release["indexes"][source], ["id"]).join(theirs, "id", "semi").height:
            return True
    return False


def _holds_model(store: Store, release: Json, readers: Readers, runs: Collection[str]) -> bool:
    if "model" not in release["manifests"]:
        return False
    version = store.manifest_by_digest(release["manifests"]["model"]).version
    return any(readers.manifests[run].version == version for run in runs)


def _dumps_holding(found: pl.DataFrame) -> list[str]:
    return sorted({f"{source}: {file}" for source, file in found.select("source", "file").rows()})
