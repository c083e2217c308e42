"""CSV and tab-separated files, plain or compressed, as rows by column name."""

import csv
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from commonpile.documents import MAX_DOCUMENT_BYTES
from commonpile.sources.formats.expansion import open_bounded

TABS: dict[str, Any] = {"delimiter": "\t", "quoting": csv.QUOTE_NONE}


def rows_of(
    path: Path, columns: Sequence[str] | None = None, **dialect: Any
) -> Iterator[dict[str, str]]:
    """Without `columns`, the first row names them. A short row's last values are empty."""
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    with io.TextIOWrapper(open_bounded(path), "utf-8-sig", "replace", newline="") as lines:
        yield from csv.DictReader(lines, columns, restkey="", restval="", **dialect)
