"""The lasting register of takedowns: what each names, and the gram hashes of what it removed."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Literal

import numpy as np
import polars as pl

from commonpile.dedup.grams import Hashes, all_grams
from commonpile.digests import digest
from commonpile.errors import CommonpileError, suggest
from commonpile.rights.selectors import Kind, selector
from commonpile.store.store import Store

CONTAINED = 0.9
_FILTER_BITS = 24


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
        if not value.strip():
            raise CommonpileError(f"The {kind} to take down is empty.")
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
        self.store.backend.delete_all(f"takedowns/grams/{id}")
        return entries[id]

    def remember(self, entry_id: str, texts: pl.Series) -> None:
        """Keeps the hashes by which copies of these texts are known."""
        texts = texts.filter(texts.str.contains(r"\S"))
        if len(texts):
            grams = np.unique(all_grams(texts)[0]).tobytes()
            self.store.backend.write(
                f"takedowns/grams/{entry_id}/{hashlib.sha256(grams).hexdigest()}", grams
            )

    def removals(self, only: Sequence[Takedown] | None = None) -> "Removals":
        entries = self.in_force() if only is None else only
        parts = [
            pl.DataFrame(
                {
                    "gram": np.frombuffer(self.store.backend.read(file.name), np.uint64),
                    "entry": entry.id,
                }
            )
            for entry in entries
            for file in self.store.records(f"takedowns/grams/{entry.id}")
        ]
        empty = pl.DataFrame(schema={"gram": pl.UInt64, "entry": pl.String})
        return Removals(
            entries,
            pl.concat([empty, *parts])
            .sort("gram", "entry")
            .unique("gram", keep="first", maintain_order=True),
        )

    def _save(self, entry: Takedown) -> Takedown:
        self.store.write_json(f"takedowns/entries/{entry.id}.json", asdict(entry))
        return entry


@dataclass(frozen=True)
class Removals:
    """The register at one moment, ready to judge documents."""

    entries: Sequence[Takedown]
    grams: pl.DataFrame

    @property
    def digest(self) -> str:
        grams = hashlib.sha256(self.grams["gram"].to_numpy().tobytes()).hexdigest()
        return digest([entry.id for entry in self.entries], grams)

    def named(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """The entry that names each document by its id, url or authors, if any does."""
        choices = [
            pl.when(selector(entry.kind, entry.value, source)).then(pl.lit(entry.id))
            for entry in self.entries
        ]
        return documents.with_columns(entry=pl.coalesce(*choices, pl.lit(None, pl.String)))["entry"]

    def copies(self, texts: pl.Series) -> pl.DataFrame:
        """The `row`, `entry` and `value` of each text that lies almost wholly in removed ones."""
        suspects = self._suspects(texts)
        grams, starts = all_grams(texts.gather(suspects))
        found = (
            pl.DataFrame({"row": suspects.repeat(np.diff(starts)).astype(np.uint32), "gram": grams})
            .unique()
            .join(self.grams, "gram", "left")
            .group_by("row")
            .agg(
                pl.col("entry").drop_nulls().mode().min(),
                value=pl.col("entry").is_not_null().mean(),
            )
        )
        return found.filter(pl.col("value") >= CONTAINED).sort("row")

    def removed(self, source: str, documents: pl.DataFrame) -> pl.Series:
        """Whether each document is named, or is a copy."""
        if not self.entries:
            return pl.repeat(False, documents.height, eager=True)
        is_named = self.named(source, documents).is_not_null()
        return is_named.scatter(self.copies(documents["text"])["row"], True)

    def _suspects(self, texts: pl.Series) -> np.ndarray:
        """Rows with any gram that a small table of leading bits cannot rule out."""
        if self.grams.is_empty() or texts.is_empty():
            return np.empty(0, np.int64)
        known = np.zeros(2**_FILTER_BITS, np.bool_)
        known[_leading(self.grams["gram"].to_numpy())] = True
        grams, starts = all_grams(texts)
        return np.flatnonzero(np.logical_or.reduceat(known[_leading(grams)], starts[:-1]))


def _leading(grams: Hashes) -> np.ndarray:
    return (grams >> np.uint64(64 - _FILTER_BITS)).view(np.int64)
