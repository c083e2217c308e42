"""The lasting register of takedowns: what each names, and the gram hashes of what it removed."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from commonpile.dedup.arrays import Hashes
from commonpile.dedup.grams import all_grams
from commonpile.digests import digest
from commonpile.errors import CommonpileError, suggest
from commonpile.rights.selectors import Kind, require_specific, selector
from commonpile.store.store import Store
from commonpile.text.hashing import digests

CONTAINED = 0.9
NAMING_COLUMNS = ("id", "url", "authors", "text_digest")
_FILTER_BITS = 24
_DIGEST_BYTES = 16


@dataclass(frozen=True)
class Takedown:
    kind: Kind
    value: str
    recorded: str
    note: str = ""
    state: Literal["active", "purged", "withdrawn"] = "active"

    @property
    def id(self) -> str:
        return digest(self.kind, self.value)[:12]


@dataclass(frozen=True)
class Register:
    store: Store

    def entries(self) -> list[Takedown]:
        return [
            Takedown(**self.store.read_json(entry.name))
            for entry in self.store.records("takedowns/entries")
        ]

    def in_force(self) -> list[Takedown]:
        return [entry for entry in self.entries() if entry.state != "withdrawn"]

    def purged(self) -> list[Takedown]:
        return [entry for entry in self.entries() if entry.state == "purged"]

    def add(self, kind: Kind, value: str, note: str = "", *, purge: bool = False) -> Takedown:
        require_specific(kind, value)
        entry = Takedown(kind, value, datetime.now(UTC).isoformat(timespec="seconds"), note)
        entry = next((known for known in self.in_force() if known.id == entry.id), entry)
        return self._save(replace(entry, state="purged") if purge else entry)

    def withdraw(self, id: str) -> Takedown:
        """Returns the entry as it was."""
        entries = {entry.id: entry for entry in self.in_force()}
        if id not in entries:
            hint = suggest(id, entries) if entries else "The register has none."
            raise CommonpileError(f"There is no takedown '{id}' in force. {hint}")
        self._save(replace(entries[id], state="withdrawn"))
        for kind in ("grams", "erased"):
            self.store.backend.delete_all(f"takedowns/{kind}/{id}")
        return entries[id]

    def remember(self, entry_id: str, texts: pl.Series) -> None:
        """Keeps the hashes by which copies of these texts are known."""
        texts = texts.filter(texts.str.contains(r"\S"))
        if len(texts):
            self._keep("grams", entry_id, np.unique(all_grams(texts)[0]).tobytes())

    def remember_erased(self, entry_id: str, texts: pl.Series) -> None:
        """Keeps the digests by which ledgers know these texts, which will have no grams left."""
        self._keep("erased", entry_id, b"".join(digests(texts).unique().sort()))

    def removals(self, only: Sequence[Takedown] | None = None, *, grams: bool = True) -> "Removals":
        """Without `grams`, which are slow to load, it finds what is named but no copies."""
        entries = self.in_force() if only is None else only
        parts = [
            pl.DataFrame({"gram": np.frombuffer(data, np.uint64), "entry": entry})
            for entry, data in self._kept("grams", entries if grams else ())
        ]
        empty = pl.DataFrame(schema={"gram": pl.UInt64, "entry": pl.String})
        kept = pl.concat([empty, *parts]).sort("gram", "entry")
        erased = {
            data[at : at + _DIGEST_BYTES]: entry
            for entry, data in self._kept("erased", entries)
            for at in range(0, len(data), _DIGEST_BYTES)
        }
        return Removals(entries, kept.unique("gram", keep="first", maintain_order=True), erased)

    def _keep(self, kind: str, entry_id: str, data: bytes) -> None:
        name = f"takedowns/{kind}/{entry_id}/{hashlib.sha256(data).hexdigest()}"
        self.store.backend.write(name, data)

    def _kept(self, kind: str, entries: Sequence[Takedown]) -> Iterator[tuple[str, bytes]]:
        for entry in entries:
            for file in self.store.records(f"takedowns/{kind}/{entry.id}"):
                yield entry.id, self.store.backend.read(file.name)

    def _save(self, entry: Takedown) -> Takedown:
        self.store.write_json(f"takedowns/entries/{entry.id}.json", asdict(entry))
        return entry


@dataclass(frozen=True)
class Removals:
    """The register at one moment, ready to judge documents."""

    entries: Sequence[Takedown]
    grams: pl.DataFrame
    erased: Mapping[bytes, str]
    """The entry that purged each text, by the text's digest."""

    @property
    def digest(self) -> str:
        grams = hashlib.sha256(self.grams["gram"].to_numpy().tobytes()).hexdigest()
        return digest([entry.id for entry in self.entries], grams, len(self.erased))

    def named(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """The entry that names each document by its id, url or authors, or has purged its text."""
        choices: list[pl.Expr] = [
            pl.when(selector(entry.kind, entry.value, source)).then(pl.lit(entry.id))
            for entry in self.entries
        ]
        if self.erased and "text_digest" in documents.columns:
            choices.append(pl.col("text_digest").replace_strict(self.erased, default=None))
        return documents.with_columns(entry=pl.coalesce(*choices, pl.lit(None, pl.String)))["entry"]

    def copies(self, texts: pl.Series) -> pl.DataFrame:
        """The `row`, `entry` and `value` of each text that lies almost wholly in removed ones."""
        suspects = self._suspects(texts)
        grams, starts = all_grams(texts.gather(suspects))
        found = (
            pl.DataFrame({"row": suspects.repeat(np.diff(starts)).astype(np.uint32), "gram": grams})
            .unique()
            .sort("gram")
            .pipe(lambda rows: rows.with_columns(self._entries_of(rows["gram"].to_numpy())))
            .group_by("row")
            .agg(
                pl.col("entry").drop_nulls().mode().min(),
                value=pl.col("entry").is_not_null().mean(),
            )
        )
        return found.filter(pl.col("value") >= CONTAINED).sort("row")

    def is_copy(self, texts: pl.Series) -> pl.Series:
        return pl.repeat(False, len(texts), eager=True).scatter(self.copies(texts)["row"], True)

    def removed(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """Whether each document is named, or is a copy."""
        return self.entry_of(source, documents).is_not_null()

    def entry_of(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """The entry that names each document, or else the one whose text it copies."""
        named = self.named(source, documents)
        if self.grams.is_empty():
            return named
        copies = self.copies(documents["text"])
        return named.fill_null(named.clear(len(named)).scatter(copies["row"], copies["entry"]))

    def _suspects(self, texts: pl.Series) -> np.ndarray:
        """Rows with any removed gram. A small table of leading bits rules out most grams."""
        if self.grams.is_empty() or texts.is_empty():
            return np.empty(0, np.int64)
        grams, starts = all_grams(texts)
        near = np.flatnonzero(self._leading_bits[_leading(grams)])
        near = near[np.argsort(grams[near])]
        found = near[self._entries_of(grams[near]).is_not_null().to_numpy()]
        return np.unique(starts.searchsorted(found, "right") - 1)

    def _entries_of(self, grams: Hashes) -> pl.Series:
        """Null for a gram that no entry has. A join would read all the register for each shard."""
        removed = self.grams["gram"].to_numpy()
        places = removed.searchsorted(grams).clip(max=len(removed) - 1)
        return self.grams["entry"].gather(places).set(pl.Series(removed[places] != grams), None)

    @cached_property
    def _leading_bits(self) -> np.ndarray:
        known = np.zeros(2**_FILTER_BITS, np.bool_)
        known[_leading(self.grams["gram"].to_numpy())] = True
        return known


def _leading(grams: Hashes) -> np.ndarray:
    return (grams >> np.uint64(64 - _FILTER_BITS)).view(np.int64)
