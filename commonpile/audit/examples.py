"""Excerpts of dropped documents, read when they are shown so that the store holds no copies."""

import polars as pl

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
    texts = get_table(store, shards[first], ["text"])["text"].gather(shown["row"])
    return {"examples": shown.drop("shard", "row").with_columns(excerpt(texts)).to_dicts()}


def excerpt(texts: pl.Series) -> pl.Series:
    from commonpile.filters.pii import redact

    # Redacted before the last cut, which could otherwise leave half an address.
    return redact(texts.str.head(3 * EXCERPT_CHARACTERS)).str.head(EXCERPT_CHARACTERS).alias("text")
