"""What the UI shows beside an asset."""

from collections.abc import Callable

import dagster as dg
import polars as pl

from commonpile.assets.step import Step
from commonpile.audit.examples import excerpt
from commonpile.audit.snapshot import Snapshot, read_ledger
from commonpile.corpus.filtering import counts_of
from commonpile.store.manifest import Json, Manifest
from commonpile.store.store import Store
from commonpile.store.tables import get_table


def metadata_of(step: Step, store: Store, manifest: Manifest, notes: Json) -> Json:
    describe = step.describe or _BY_GROUP.get(step.group)
    described = describe(store, manifest) if describe else {}
    values = {**manifest.summary, **described, **notes, "manifest": manifest.digest}
    values |= {"settings": manifest.settings, "inputs": manifest.parents}
    shown = {name: value for name, value in values.items() if value not in (None, {}, [])}
    return {name: _shown_as(name, value) for name, value in shown.items()}


def _shown_as(name: str, value: object) -> object:
    if isinstance(value, dict | list):
        return dg.MetadataValue.json(value)
    return dg.MetadataValue.md(str(value)) if name.endswith("table") else value


def _duplicates_excerpts(store: Store, manifest: Manifest) -> Json:
    """Never of what was taken down, or holds a benchmark's items."""
    if not manifest.asset.endswith("_dedup"):
        return {}
    sources, examples = store.content(manifest)["sources"], []
    for example in manifest.summary.get("examples", ()):
        filtered = store.get_json(sources[example["source"]])
        place = read_ledger(store, filtered, pl.col("id") == example["id"]).drop_nulls("shard")
        texts = get_table(store, filtered["shards"][place["shard"][0]], ["text"])["text"]
        examples.append(example | {"text": excerpt(texts.gather(place["row"]))[0]})
    return {"examples": examples}


def _kept_licences(store: Store, manifest: Manifest) -> Json:
    snapshot = Snapshot(store, manifest)
    ledger = get_table(store, snapshot.filtered["ledger"], ["id", "license", "stage"])
    kept = ledger.filter(pl.col("stage").is_null()).join(snapshot.corpus.documents, "id", "semi")
    return {"licenses": counts_of(kept["license"])}


_BY_GROUP: dict[str, Callable[[Store, Manifest], Json]] = {
    "dedup": _duplicates_excerpts,
    "corpus": _kept_licences,
}
