"""CSV and tab-separated files, plain or compressed, as rows by column name."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from xopen import xopen

from commonpile.documents import MAX_DOCUMENT_BYTES

TABS: dict[str, Any] = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}


def rows_of(
    path: Path, columns: Sequence[str] | None = None, **dialect: Any
) -> Iterator[dict[str, str]]:
    """Without `columns`, the first row names them. A short row's last values are empty."""
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    with xopen(path, "rt", threads=0, encoding="utf-8-sig", errors="replace", newline="") as lines:
        yield from csv.DictReader(lines, columns, restkey="", restval="", **dialect)
