"""Excerpts of dropped documents, read when they are shown so that the store holds no copies."""

import polars as pl

from commonpile.audit.snapshot import read_ledger
from commonpile.rights.removals import Removals
from commonpile.store.manifest import Json, Manifest
from commonpile.store.store import Store
from commonpile.store.tables import get_table

EXCERPT_CHARACTERS = 200


def with_excerpts(store: Store, manifest: Manifest) -> Json:
    """A filter stage's examples, each with the start of its text."""
    examples = manifest.summary.get("examples")
    if not examples:
        return {}
    shards = store.get_json(store.content(manifest)["documents"])["shards"]
    first = examples[0]["shard"]  # one shard is enough, and reading more would slow every run
    shown = pl.DataFrame([example for example in examples if example["shard"] == first])
    texts = _excerpts(store, manifest.asset.partition("/")[0], shards[first], shown["row"])
    return {"examples": shown.drop("shard", "row").with_columns(texts).to_dicts()}


def duplicates_with_excerpts(store: Store, manifest: Manifest) -> Json:
    """The same for a dedup pass. The other passes' drops must not be quoted."""
    if not manifest.asset.endswith("_dedup"):
        return {}
    sources, examples = store.content(manifest)["sources"], []
    for example in manifest.summary.get("examples", ()):
        filtered = store.get_json(sources[example["source"]])
        place = read_ledger(store, filtered, pl.col("id") == example["id"]).drop_nulls("shard")
        shard = filtered["raw_shards"][place["shard"][0]]
        (text,) = _excerpts(store, example["source"], shard, place["row"].head(1))
        examples.append(example | {"text": text})
    return {"examples": examples}


def assets_quoting(store: Store, documents: pl.DataFrame) -> list[str]:
    """The assets that have ever had any of these (source, id) among their quoted examples."""
    wanted, assets = set(documents.select("source", "id").rows()), set()
    names = [entry.name for entry in store.records("manifests")]
    for fields in store.backend.each(store.read_json, names):
        asset = fields["asset"]
        if "/" in asset or asset.endswith("_dedup"):
            own = asset.partition("/")[0]
            examples = fields["summary"].get("examples", ())
            if any((each.get("source", own), each.get("id")) in wanted for each in examples):
                assets.add(asset)
    return sorted(assets)


def excerpt(texts: pl.Series) -> pl.Series:
    from commonpile.filters.pii import redact

    # Redacted before the last cut, which could otherwise leave half an address.
    return redact(texts.str.head(3 * EXCERPT_CHARACTERS)).str.head(EXCERPT_CHARACTERS).alias("text")


def _excerpts(store: Store, source: str, raw_shard: str, rows: pl.Series) -> pl.Series:
    """Null for what has been taken down: no purge reaches the log in which these are shown."""
    documents = get_table(store, raw_shard, ["id", "url", "authors", "text"])[rows]
    removed = Removals.of(store).removed(source, documents)
    return excerpt(documents["text"]).scatter(removed.arg_true(), None)
