"""Runs a filter on a few texts."""

import polars as pl

from commonpile.sources.rows import DOCUMENT_SCHEMA


def batch_of(*documents):
    """Each document is its text, or a dict of columns."""
    rows = [
        {"text": row} if isinstance(row, str) else {"text": "Text.", **row} for row in documents
    ]
    return pl.from_dicts(rows, DOCUMENT_SCHEMA)


def reasons(stage, *documents):
    return stage.apply(batch_of(*documents)).reason.to_list()


def rewrite(stage, text):
    return stage.apply(batch_of(text)).changes["text"].item()
