"""A Parquet file's rows, a little at a time however well they are compressed."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from commonpile.documents import MAX_DOCUMENT_BYTES
from commonpile.sources.formats.expansion import Allowance

TABLE_BYTES = 500_000
MAX_ROWS = 10_000


def column_names(path: Path) -> list[str]:
    return pq.read_schema(path).names


def parquet_tables(path: Path, columns: Collection[str] | None) -> Iterator[pa.Table]:
    """Those of `columns` that the file has, or all, in tables of about TABLE_BYTES."""
    with pq.ParquetFile(path, buffer_size=TABLE_BYTES, pre_buffer=False) as file:
        names = [name for name in file.schema_arrow.names if columns is None or name in columns]
        groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
        Allowance(path).spend(sum(group.total_byte_size for group in groups))
        allowance = Allowance(path)  # for what the dictionaries give, which no footer tells
        held, rows, size = [], 0, 0
        for number, group in enumerate(groups):
            for batch in file.iter_batches(_safe_rows(group), [number], names, use_threads=False):
                allowance.spend(batch.nbytes)
                held.append(batch)
                rows, size = rows + len(batch), size + batch.nbytes
                if size >= TABLE_BYTES or rows >= MAX_ROWS:
                    yield pa.Table.from_batches(held)
                    held, rows, size = [], 0, 0
        if held:
            yield pa.Table.from_batches(held)


def _safe_rows(group: Any) -> int:
    """How many rows to decode at once, given that each could repeat a whole dictionary."""
    dictionary = max(map(_dictionary_bytes, map(group.column, range(group.num_columns))), default=0)
    usual = TABLE_BYTES * group.num_rows // (group.total_byte_size + 1)
    return max(1, min(MAX_ROWS, usual, MAX_DOCUMENT_BYTES // 2 // (dictionary + 1)))


def _dictionary_bytes(column: Any) -> int:
    """An estimate, as the footer gives only its compressed size."""
    if not column.has_dictionary_page or column.physical_type != "BYTE_ARRAY":
        return 0
    packed = column.data_page_offset - column.dictionary_page_offset
    return column.total_uncompressed_size * packed // max(1, column.total_compressed_size)
