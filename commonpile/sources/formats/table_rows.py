"""The rows of a table in Parquet or JSON Lines, as records."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from commonpile.sources.formats.json_lines import json_object, line_records
from commonpile.sources.reader import Record

TABLE = re.compile(r"\.(parquet|jsonl(\.(gz|bz2|xz|zst))?|json\.(gz|zst))$")


def row_records(name: str, path: Path, columns: Collection[str]) -> Iterator[Record]:
    """`row_of` gives each record's row. It may hold more than `columns`, or lack some."""
    if not name.endswith(".parquet"):
        yield from line_records(name, path)
        return
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as table:
        present = [column for column in table.schema_arrow.names if column in columns]
        position = 0
        for batch in table.iter_batches(512, columns=present, use_threads=False):
            size = batch.nbytes // max(1, len(batch))
            for row in batch.to_pylist():
                position += 1
                yield Record(name, position, size, row)


def row_of(record: Record) -> dict[str, Any]:
    return json_object(record.payload) if isinstance(record.payload, bytes) else record.payload
