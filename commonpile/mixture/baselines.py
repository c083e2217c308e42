"""Other people's corpora, to compare with. They pass no gate, so they feed only their ablation."""

from dataclasses import replace

import polars as pl

from commonpile.corpus.chain import Chain
from commonpile.corpus.filtering import filter_source
from commonpile.corpus.kept import with_splits
from commonpile.corpus.verdicts import Survivors
from commonpile.engine.build import Build
from commonpile.recipe.corpus import Holdout
from commonpile.rights.gate import Gate
from commonpile.store.manifest import Result
from commonpile.store.tables import put_table
from commonpile.text.hashing import set_digest
from commonpile.tokenization.sources import tokenize_sample


class NoGate(Gate):
    version = 0  # never the real gate's, so that the two share no filtered shards

    def apply(self, batch: pl.DataFrame) -> pl.DataFrame:
        return batch.select("license", "evidence", reason=pl.lit(None, pl.String))


def baseline_text(source: str, build: Build) -> Result:
    """Every readable document, in the form of a source's corpus, with nothing held out."""
    store = build.store
    read = filter_source(build, source, Chain(NoGate(), {}))[-1]
    state = {"sources": {source: store.put_json(read.content)}, "verdicts": {}}
    survivors = Survivors.load(store, state)
    documents = with_splits(survivors.documents, Holdout(target=0, test=0))
    return Result(
        set_digest(documents.select("id", "text_digest")),
        {"shards": survivors.shards, "documents": put_table(store, documents)},
        {"documents": documents.height, "bytes": read.summary["bytes"]},
    )


def baseline_tokens(source: str, sample_bytes: int, build: Build) -> Result:
    as_corpus = replace(build, parents={f"corpus/{source}": build.parents[f"{source}/text"]})
    return tokenize_sample(as_corpus, source, build.input("probe_tokenizer"), sample_bytes)
