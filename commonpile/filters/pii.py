"""Replaces e-mail addresses, phone numbers and IP addresses, in the text and beside it."""

from collections.abc import Iterable
from typing import ClassVar, Literal

import numpy as np
import polars as pl
from pydantic import Field

from commonpile.filters.filter import Filter, Outcome
from commonpile.filters.redaction import email, ip, phone
from commonpile.filters.redaction.detector import Candidates, find_candidates
from commonpile.filters.redaction.json_text import mask_escapes, outside_strings
from commonpile.filters.spans import Indices, Spans, cut, splice
from commonpile.text.hashing import C1, U64, hash64
from commonpile.text.utf8 import Utf8

Kind = Literal["email", "phone", "ip"]
DETECTORS = {"email": email.DETECTORS, "phone": phone.DETECTORS, "ip": ip.DETECTORS}
ALL_KINDS: tuple[Kind, ...] = ("email", "phone", "ip")
_DATE = r"^[0-9]{4}(?:-[0-9]{2}){0,2}(?:[T ][0-9:.+Z-]+)?$"


class Pii(Filter):
    version: ClassVar[int] = 2

    kinds: tuple[Kind, ...] = Field(ALL_KINDS, min_length=1)

    def apply(self, batch: pl.DataFrame) -> Outcome:
        """The value counts replacements in all columns."""
        authors = batch["authors"].explode(empty_as_null=False, keep_nulls=False)
        searched = [batch["text"], batch["url"], batch["evidence"], mask_escapes(batch["metadata"])]
        # A date that no reader understood is kept as it was written. A ledger has no dates.
        if "created" in batch.columns and not batch["created"].str.contains(_DATE).all():
            searched.append(batch["created"].str.replace(_DATE, ""))
        searched.append(authors)
        documents = np.arange(batch.height)
        author_counts = batch["authors"].list.len().fill_null(0).to_numpy()
        owners = np.append(np.tile(documents, len(searched) - 1), documents.repeat(author_counts))

        # One search of all columns, since each search has a fixed cost.
        flat = Utf8.of(pl.concat(searched))
        spans, placeholders = find_addresses(flat, owners, self.kinds)

        changes, first = {"text": batch["text"]}, 0
        for column in searched:
            part = Utf8(flat.data, flat.offsets[first : first + len(column) + 1])
            first += len(column)
            own = slice(*np.searchsorted(spans.starts, part.offsets[[0, -1]]).tolist())
            if own.start < own.stop:
                replace = _replace_in_json if column.name == "metadata" else _replace
                whole = authors if column is authors else batch[column.name]
                changes[column.name] = replace(whole, part, spans.take(own), placeholders[own])
        if "authors" in changes:
            changes["authors"] = _regrouped(changes["authors"], batch["authors"])
        counts = np.bincount(owners[spans.rows(flat)], minlength=batch.height)
        return Outcome(pl.Series(counts), changes=changes)


def redact(texts: pl.Series, kinds: Iterable[Kind] = ALL_KINDS) -> pl.Series:
    """The texts with placeholders for what the filter would replace. Nulls stay."""
    flat = Utf8.of(texts)
    spans, placeholders = find_addresses(flat, np.arange(len(texts)), kinds)
    return _replace(texts, flat, spans, placeholders) if len(placeholders) else texts


def find_addresses(flat: Utf8, owners: Indices, kinds: Iterable[Kind]) -> tuple[Spans, pl.Series]:
    """What to replace, and with what. `owners` has the document of each text."""
    found = find_candidates(
        flat, [each for kind in dict.fromkeys(kinds) for each in DETECTORS[kind]]
    )
    accepted = _with_repeats(found, flat, owners[found.spans.rows(flat)])
    spans, firsts = found.spans.take(accepted).merged()
    return spans, found.placeholders.gather(np.flatnonzero(accepted)[firsts])


def _with_repeats(found: Candidates, flat: Utf8, owners: Indices) -> np.ndarray:
    """What is an address in one place is hidden all over its document, whatever words are near."""
    kinds = found.placeholders.rle_id().to_numpy()  # a kind's detectors are neighbours
    alike = (owners * len(DETECTORS) + kinds) << 32 | found.spans.stops - found.spans.starts
    doubtful = alike[~found.accepted]
    (compared,) = np.nonzero(np.isin(alike, doubtful[np.isin(doubtful, alike[found.accepted])]))
    if not len(compared):
        return found.accepted
    keys = hash64(cut(flat, found.spans.take(compared))).to_numpy() + alike[compared].view(U64) * C1
    accepted = found.accepted.copy()
    accepted[compared] = np.isin(keys, keys[accepted[compared]])
    return accepted


def _replace(texts: pl.Series, flat: Utf8, spans: Spans, placeholders: pl.Series) -> pl.Series:
    return texts.clone().scatter(*splice(flat, spans, placeholders))


def _replace_in_json(
    texts: pl.Series, masked: Utf8, spans: Spans, placeholders: pl.Series
) -> pl.Series:
    first, last = masked.offsets[[0, -1]]
    spans = Spans(spans.starts - first, spans.stops - first)
    is_number = pl.Series(
        outside_strings(Utf8(masked.data[first:last], masked.offsets - first), spans)
    )
    quoted = ('"' + placeholders + '"').zip_with(is_number, placeholders)
    return _replace(texts, Utf8.of(texts), spans, quoted)


def _regrouped(names: pl.Series, lists: pl.Series) -> pl.Series:
    counts = lists.list.len().fill_null(0)
    owners = np.arange(len(lists)).repeat(counts.to_numpy())
    grouped = names.to_frame().group_by(pl.Series("owner", owners), maintain_order=True).all()
    places = pl.Series(np.maximum((counts > 0).cum_sum().to_numpy().astype(np.int64) - 1, 0))
    return grouped[names.name][places].zip_with(counts > 0, lists)
