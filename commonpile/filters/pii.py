"""Replaces e-mail addresses, phone numbers and IP addresses, in the text and beside it."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from commonpile.filters.filter import Filter, Outcome
from commonpile.filters.redaction import email, ip, phone
from commonpile.filters.redaction.detector import Candidates, find_candidates
from commonpile.filters.redaction.json_text import mask_escapes, outside_strings
from commonpile.filters.spans import Indices, Spans, cut, splice
from commonpile.text.utf8 import Utf8

Kind = Literal["email", "phone", "ip"]
DETECTORS = {"email": email.DETECTORS, "phone": phone.DETECTORS, "ip": ip.DETECTORS}
ALL_KINDS: tuple[Kind, ...] = ("email", "phone", "ip")


class Pii(Filter):
    kinds: tuple[Kind, ...] = Field(ALL_KINDS, min_length=1)

    def apply(self, batch: pl.DataFrame) -> Outcome:
        """The value counts replacements in all columns."""
        author_counts = batch["authors"].list.len().fill_null(0).to_numpy()
        authors = batch["authors"].explode(empty_as_null=False, keep_nulls=False)
        columns = [batch["text"], batch["url"], batch["evidence"], authors, batch["metadata"]]
        documents = np.arange(batch.height)
        owners = np.concatenate([*[documents] * 3, documents.repeat(author_counts), documents])

        # One search of all columns, since each search has a fixed cost.
        flat = Utf8.of(pl.concat([*columns[:-1], mask_escapes(batch["metadata"])]))
        found = _candidates(flat, self.kinds)
        spans, placeholders = _chosen(found, _with_repeats(found, flat, owners, batch.height))

        changes, first = {"text": batch["text"]}, 0
        for column in columns:
            offsets = flat.offsets[first : first + len(column) + 1]
            first += len(column)
            own = slice(*np.searchsorted(spans.starts, offsets[[0, -1]]))
            if own.start < own.stop:
                replace = _replace_in_json if column.name == "metadata" else _replace
                part = Utf8(flat.data, offsets)
                changes[column.name] = replace(column, part, spans.take(own), placeholders[own])
        if "authors" in changes:
            changes["authors"] = _regrouped(changes["authors"], batch["authors"])
        counts = np.bincount(owners[spans.rows(flat)], minlength=batch.height)
        return Outcome(pl.Series(counts), changes=changes)


def redact(texts: pl.Series, kinds: Iterable[Kind] = ALL_KINDS) -> pl.Series:
    """The texts with placeholders for what the filter would replace. Nulls stay."""
    flat = Utf8.of(texts)
    found = _candidates(flat, kinds)
    return _replace(texts, flat, *_chosen(found, found.accepted)) if found.accepted.any() else texts


def _candidates(flat: Utf8, kinds: Iterable[Kind]) -> Candidates:
    detectors = [detector for kind in kinds for detector in DETECTORS[kind]]
    return find_candidates(flat, detectors)


def _with_repeats(found: Candidates, flat: Utf8, owners: Indices, text_rows: int) -> np.ndarray:
    """Beside the text, a number lacks the words that told what it was. The text's verdict holds."""
    rows = found.spans.rows(flat)
    redacted, doubtful = (rows < text_rows) & found.accepted, (rows >= text_rows) & ~found.accepted
    doubtful &= np.isin(owners[rows], owners[rows[redacted]])
    if not doubtful.any():
        return found.accepted
    table = pl.DataFrame({"owner": owners[rows], "match": cut(flat, found.spans), "hit": redacted})
    repeats = table.select(pl.col("hit").any().over("owner", "match")).to_series().to_numpy()
    return found.accepted | (doubtful & repeats)


def _chosen(found: Candidates, accepted: np.ndarray) -> tuple[Spans, np.ndarray]:
    spans, firsts = found.spans.take(accepted).merged()
    return spans, found.placeholders[accepted][firsts]


def _replace(texts: pl.Series, flat: Utf8, spans: Spans, placeholders: np.ndarray) -> pl.Series:
    return texts.clone().scatter(*splice(flat, spans, pl.Series(placeholders.tolist())))


def _replace_in_json(
    texts: pl.Series, masked: Utf8, spans: Spans, placeholders: np.ndarray
) -> pl.Series:
    spans = Spans(spans.starts - masked.offsets[0], spans.stops - masked.offsets[0])
    masked = Utf8(masked.data[masked.offsets[0] :], masked.offsets - masked.offsets[0])
    quoted = np.where(outside_strings(masked, spans), '"' + placeholders + '"', placeholders)
    return _replace(texts, Utf8.of(texts), spans, quoted)


def _regrouped(names: pl.Series, lists: pl.Series) -> pl.Series:
    counts = lists.list.len().fill_null(0)
    owners = np.arange(len(lists)).repeat(counts.to_numpy())
    grouped = names.to_frame().group_by(pl.Series("owner", owners), maintain_order=True).all()
    places = pl.Series(np.maximum((counts > 0).cum_sum().to_numpy().astype(np.int64) - 1, 0))
    return grouped[names.name][places].zip_with(counts > 0, lists)
