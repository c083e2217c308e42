"""Replaces e-mail addresses, phone numbers and IP addresses, in the text and beside it."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from commonpile.filters.filter import Filter, Outcome
from commonpile.filters.redaction import email, ip, phone
from commonpile.filters.redaction.detector import find_candidates
from commonpile.filters.redaction.json_text import keep_valid, mask_escapes
from commonpile.filters.redaction.spans import splice

Kind = Literal["email", "phone", "ip"]
DETECTORS = {"email": email.DETECTORS, "phone": phone.DETECTORS, "ip": ip.DETECTORS}
ALL_KINDS: tuple[Kind, ...] = ("email", "phone", "ip")


class Pii(Filter):
    kinds: tuple[Kind, ...] = Field(ALL_KINDS, min_length=1)

    def apply(self, batch: pl.DataFrame) -> Outcome:
        """The value counts replacements in all columns."""
        documents = pl.int_range(batch.height, eager=True)
        authors = batch.select("authors", owner=documents).explode("authors", empty_as_null=True)
        columns = [batch["text"], batch["url"], batch["evidence"], batch["metadata"]]
        columns.append(authors["authors"])
        owners = pl.concat([documents] * (len(columns) - 1) + [authors["owner"]])
        searched = [mask_escapes(c) if c.name == "metadata" else c for c in columns]

        found = _candidates(pl.concat(searched), self.kinds)
        found = found.with_columns(owner=owners[found["row"]])
        spans = _merged(found.filter(pl.col("accepted") | _repeats_the_text(batch.height)))

        changes = {}
        for number, column in enumerate(columns):
            own = spans.with_columns(pl.col("row") - number * batch.height)
            own = own.filter(pl.col("row").is_between(0, len(column) - 1))
            if own.height:
                own = keep_valid(searched[number], own) if column.name == "metadata" else own
                changes[column.name] = splice(column, own)
        if "authors" in changes:
            changes["authors"] = _regrouped(changes["authors"], authors["owner"], batch["authors"])
        counts = np.bincount(owners[spans["row"]].to_numpy(), minlength=batch.height)
        return Outcome(pl.Series(counts), changes={"text": batch["text"], **changes})


def redact(texts: pl.Series, kinds: Iterable[Kind] = ALL_KINDS) -> pl.Series:
    """The texts with placeholders for what the filter would replace. Nulls stay."""
    return splice(texts, find_spans(texts, kinds))


def find_spans(texts: pl.Series, kinds: Iterable[Kind] = ALL_KINDS) -> pl.DataFrame:
    """`row`, `start` and `stop` (in bytes) and `placeholder` of each replacement."""
    return _merged(_candidates(texts, kinds).filter("accepted"))


def _candidates(texts: pl.Series, kinds: Iterable[Kind]) -> pl.DataFrame:
    return find_candidates(texts, [detector for kind in kinds for detector in DETECTORS[kind]])


def _repeats_the_text(text_rows: int) -> pl.Expr:
    """Beside the text, a number lacks the words that told what it was."""
    in_text = pl.col("row") < text_rows
    return ~in_text & (in_text & pl.col("accepted")).any().over("owner", "match")


def _merged(found: pl.DataFrame) -> pl.DataFrame:
    """Overlapping finds become one span, named after the first and longest."""
    found = found.sort(
        "row", "start", "stop", "placeholder", descending=[False, False, True, False]
    )
    base = pl.col("row") * 2**32  # puts all texts on one axis
    reach = (base + pl.col("stop")).cum_max()
    opens = (base + pl.col("start") >= reach.shift()).fill_null(True)
    return found.select(
        pl.col("row", "start", "placeholder").filter(opens),
        stop=(reach - base).filter(opens.shift(-1, fill_value=True)),
    )


def _regrouped(names: pl.Series, owners: pl.Series, lists: pl.Series) -> pl.Series:
    grouped = pl.DataFrame([names, owners]).group_by(owners.name, maintain_order=True).all()
    return grouped[names.name].zip_with(lists.list.len().fill_null(0) > 0, lists)
