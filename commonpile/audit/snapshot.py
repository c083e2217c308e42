"""One source as it was when its corpus was built, whatever has been rebuilt upstream since."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from commonpile.audit.catalog import source_names
from commonpile.corpus.kept import Corpus
from commonpile.corpus.verdicts import verdicts_in
from commonpile.errors import CommonpileError
from commonpile.rights.takedowns import Register
from commonpile.store.manifest import Json, Manifest
from commonpile.store.store import Store

DOCUMENT_COLUMNS = ("text", "url", "license", "evidence", "authors", "created", "metadata")


@dataclass(frozen=True)
class Snapshot:
    store: Store
    manifest: Manifest
    """Of `corpus/<source>`."""

    @property
    def source(self) -> str:
        return self.manifest.asset.removeprefix("corpus/")

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.store, self.store.content(self.manifest))

    @cached_property
    def passes(self) -> Json:
        (parent,) = self.manifest.parents.values()
        return self.store.content(self.store.manifest_by_digest(parent))

    @cached_property
    def filtered(self) -> Json:
        """The content of `<source>/filtered`."""
        return self.store.get_json(self.passes["sources"][self.source])

    def ledger(self, rows: pl.Expr | None = None) -> pl.DataFrame:
        """A row for each record read, with the verdict of whichever stage or pass dropped it."""
        ledger = read_ledger(self.store, self.filtered, rows)
        verdicts = verdicts_in(self.store, self.passes).filter(source=self.source).drop("source")
        later = ledger.join(verdicts, "id", "left", suffix="_pass", maintain_order="left")
        passed = pl.col("stage").is_null()
        return later.with_columns(
            *(
                pl.when(passed).then(f"{name}_pass").otherwise(name).alias(name)
                for name in ("stage", "reason", "value")
            ),
            pl.when(passed).then(pl.col("partner_source", "partner_id")),
        ).drop("^.*_pass$")

    def kept(self, columns: Sequence[str] = DOCUMENT_COLUMNS) -> Iterator[pl.DataFrame]:
        """Kept documents, a shard at a time, less any taken down since the corpus was built."""
        removals = Register(self.store).removals()
        needed = list(dict.fromkeys([*columns, "text", "url", "authors"]))
        for batch in self.corpus.texts(self.corpus.documents, needed):
            yield batch.filter(~removals.removed(self.source, batch))


def read_ledger(store: Store, filtered: Json, rows: pl.Expr | None = None) -> pl.DataFrame:
    ledger = pl.scan_parquet(store.path(filtered["ledger"]), glob=False)
    return (ledger if rows is None else ledger.filter(rows)).collect()


def snapshots(store: Store, *, complete: bool = False) -> list[Snapshot]:
    """Of each source whose corpus is built. With `complete`, an unbuilt one is an error."""
    manifests = {name: store.manifest(f"corpus/{name}") for name in source_names(store)}
    missing = [name for name, manifest in manifests.items() if manifest is None]
    if complete and (missing or not manifests):
        raise CommonpileError(
            f"The corpus of {', '.join(missing) or 'this store'} has not been built. "
            "Run `commonpile run RECIPE --until corpus` first."
        )
    return [Snapshot(store, manifest) for manifest in manifests.values() if manifest]
