"""The takedown register at one moment, ready to judge documents."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import polars as pl

from commonpile.dedup.gram_table import GramTable
from commonpile.digests import digest
from commonpile.rights.selectors import first_naming
from commonpile.rights.takedowns import HashFile, Register, Takedown
from commonpile.store.store import Store
from commonpile.text.hashing import digests_in

CONTAINED = 0.9
NAMING_COLUMNS = ("id", "url", "authors", "text_digest")
_GRAM_BYTES = 8

_loading = threading.Lock()


@dataclass(frozen=True)
class Removals:
    """The files are read when they are first needed, and once in a process."""

    store: Store
    entries: Sequence[Takedown]
    gram_files: tuple[HashFile, ...]
    erased_files: tuple[HashFile, ...]

    @classmethod
    def of(cls, store: Store, only: Sequence[Takedown] | None = None) -> Self:
        register = Register(store)
        entries = register.in_force() if only is None else only
        return cls(
            store, entries, register.files("grams", entries), register.files("erased", entries)
        )

    @property
    def digest(self) -> str:
        return digest([entry.id for entry in self.entries], self.gram_files, self.erased_files)

    @cached_property
    def grams(self) -> GramTable:
        with _loading:
            return _gram_table(self.store, self.gram_files)

    def named(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """The entry that names each document by its id, url or authors, or has purged its text."""
        first = first_naming([(entry.kind, entry.value) for entry in self.entries], source)
        ids = pl.Series([entry.id for entry in self.entries], dtype=pl.String)
        named = ids.gather(documents.with_columns(number=first)["number"]).alias("entry")
        if self.erased_files and "text_digest" in documents.columns:
            erased = _erased(self.store, self.erased_files)
            return named.fill_null(documents["text_digest"].replace_strict(*erased, default=None))
        return named

    def is_copy(self, texts: pl.Series) -> pl.Series:
        rows = copies_in(self.grams, texts)["row"]
        return pl.repeat(False, len(texts), eager=True).scatter(rows, True)

    def removed(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """Whether each document is named, or is a copy."""
        return self.entry_of(source, documents).is_not_null()

    def entry_of(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """The entry that names each document, or else the one whose text it copies."""
        named = self.named(source, documents)
        others = named.is_null().arg_true()
        if not self.gram_files or others.is_empty():
            return named
        copies = copies_in(self.grams, documents["text"].gather(others))
        return named.scatter(others.gather(copies["row"]), copies["entry"])


def copies_in(grams: GramTable, texts: pl.Series) -> pl.DataFrame:
    """The `row`, `entry` and `value` of each text that lies almost wholly in removed ones."""
    return grams.containing(texts, CONTAINED).rename({"owner": "entry"})


@lru_cache(maxsize=1)
def _gram_table(store: Store, files: tuple[HashFile, ...]) -> GramTable:
    parts = ((file.entry, np.frombuffer(store.get_range(file.name), np.uint64)) for file in files)
    room = sum(file.size for file in files) // _GRAM_BYTES
    return GramTable.of(sorted({file.entry for file in files}), parts, room)


@lru_cache(maxsize=1)
def _erased(store: Store, files: tuple[HashFile, ...]) -> pl.DataFrame:
    """The `digest` of each purged text, and the `entry` that purged it."""
    parts = (
        pl.DataFrame({"digest": digests_in(store.get_range(file.name)), "entry": file.entry})
        for file in files
    )
    return pl.concat(parts).unique("digest", keep="last")
