"""The lasting register of takedowns: what each names, and the gram hashes of what it removed."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from commonpile.dedup.arrays import Hashes
from commonpile.dedup.grams import all_grams
from commonpile.digests import digest
from commonpile.errors import CommonpileError, suggest
from commonpile.rights.selectors import Kind, require_specific
from commonpile.store.backend import Bytes
from commonpile.store.store import Store
from commonpile.text.hashing import digests

HashKind = Literal["grams", "erased"]


class HashFile(NamedTuple):
    entry: str
    name: str
    size: int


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
        names = [file.name for file in self.store.records("takedowns/entries")]
        return [Takedown(**each) for each in self.store.backend.each(self.store.read_json, names)]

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
        # Should a purged entry be made again, there may be no text to hash until the next run.
        if not self.files("erased", [entries[id]]):
            self.store.backend.delete_all(f"takedowns/grams/{id}")
        return entries[id]

    def remember(self, entry_id: str, texts: pl.Series) -> Hashes:
        """Keeps and returns the hashes by which copies of these texts are known."""
        grams = np.sort(all_grams(texts.filter(texts.str.contains(r"\S")))[0])
        if len(grams):
            grams = grams[np.append(True, grams[1:] != grams[:-1])]  # `np.unique` is far slower
            self._keep("grams", entry_id, grams.view(np.uint8).data)
        return grams

    def remember_erased(self, entry_id: str, texts: pl.Series) -> None:
        """Keeps the digests by which ledgers know these texts, which will have no grams left."""
        self._keep("erased", entry_id, b"".join(digests(texts).unique().sort()))

    def files(self, kind: HashKind, entries: Sequence[Takedown]) -> tuple[HashFile, ...]:
        wanted = {entry.id for entry in entries}
        listed = self.store.records(f"takedowns/{kind}") if wanted else ()
        files = (HashFile(file.name.split("/")[2], file.name, file.size) for file in listed)
        return tuple(sorted(file for file in files if file.entry in wanted))

    def _keep(self, kind: HashKind, entry_id: str, data: Bytes) -> None:
        name = f"takedowns/{kind}/{entry_id}/{hashlib.sha256(data).hexdigest()}"
        self.store.backend.write(name, data)

    def _save(self, entry: Takedown) -> Takedown:
        self.store.write_json(f"takedowns/entries/{entry.id}.json", asdict(entry))
        return entry
