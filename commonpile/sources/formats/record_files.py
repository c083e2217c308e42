"""Files of records (JSON Lines, JSON, Parquet, CSV, TSV) as blocks of JSON lines."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from commonpile.documents import MAX_DOCUMENT_BYTES
from commonpile.errors import CommonpileError

BLOCK_BYTES = 500_000
_SUFFIX = re.compile(r"\.(jsonl|ndjson|json|parquet|csv|tsv)(\.(gz|zstd?|bz2|xz))?$", re.IGNORECASE)


class Block(NamedTuple):
    position: int
    """The first line's number in the file."""
    lines: bytes
    """Ends with a newline."""


def format_of(name: str) -> str | None:
    match = _SUFFIX.search(name)
    return match[1].lower() if match else None


def blocks_of(path: Path, wanted: Collection[str]) -> Iterator[Block]:
    """`wanted` holds, in lower case, the only columns that a columnar file need give."""
    from xopen import xopen

    kind = format_of(path.name)
    if kind == "parquet":
        yield from _parquet_blocks(path, wanted)
        return
    with xopen(path, "rb", threads=0) as opened:
        file: Any = opened
        if file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise CommonpileError(f"{path} is UTF-16 text. Save it as UTF-8.")
        if file.peek(3).startswith(codecs.BOM_UTF8):
            file.read(3)
        if kind in ("csv", "tsv"):
            yield from _gathered(_csv_records(file, path), position=2)
        elif start := re.match(rb"\s*(\[|\{[ \t\r]*\n)", file.peek(64)):
            yield from _gathered(_json_records(file, in_array=start[1] == b"["))
        else:
            yield from _line_blocks(file)


def _line_blocks(file: IO[bytes]) -> Iterator[Block]:
    position = 1
    while lines := file.read(BLOCK_BYTES):
        if not lines.endswith(b"\n"):
            lines += file.readline(2 * MAX_DOCUMENT_BYTES).removesuffix(b"\n") + b"\n"
        if len(lines) > 2 * MAX_DOCUMENT_BYTES:
            raise ValueError(f"a line is over the limit of {2 * MAX_DOCUMENT_BYTES // 10**6} MB")
        yield Block(position, lines)
        position += lines.count(b"\n")


def _parquet_blocks(path: Path, wanted: Collection[str]) -> Iterator[Block]:
    import polars as pl
    import pyarrow.parquet as pq

    position = 1
    with pq.ParquetFile(path, buffer_size=BLOCK_BYTES, pre_buffer=False) as file:
        columns = [name for name in file.schema_arrow.names if name.strip().lower() in wanted]
        for group in range(file.num_row_groups):
            sizes = file.metadata.row_group(group)
            rows = max(1, min(10_000, BLOCK_BYTES * sizes.num_rows // (sizes.total_byte_size + 1)))
            for batch in file.iter_batches(rows, [group], columns or None, use_threads=False):
                lines = io.BytesIO()
                pl.DataFrame(batch).cast({pl.Binary: pl.String}).write_ndjson(lines)
                yield Block(position, lines.getvalue())
                position += batch.num_rows


def _json_records(file: IO[bytes], in_array: bool) -> Iterator[object]:
    import ijson

    return ijson.items(file, "item" if in_array else "", multiple_values=True, use_float=True)


def _csv_records(file: IO[bytes], path: Path) -> Iterator[object]:
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    text = io.TextIOWrapper(file, "utf-8", newline="")
    try:
        header = text.readline()
        delimiter = max(",;\t", key=header.count)
        if delimiter not in header and format_of(path.name) == "tsv":
            delimiter = "\t"
        names = [name.strip() for name in next(csv.reader([header], delimiter=delimiter), [])]
        for cells in csv.reader(text, delimiter=delimiter, strict=True):
            if any(cells[len(names) :]):
                yield f"{len(cells)} cells under {len(names)} headings"
            else:
                yield {name: cell for name, cell in zip(names, cells, strict=False) if cell} or None
    except UnicodeDecodeError:
        raise CommonpileError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from None


def _gathered(records: Iterable[object], position: int = 1) -> Iterator[Block]:
    """None stands for an empty row, which keeps its place in the numbering."""
    encode: Callable[[object], str] = json.JSONEncoder().encode
    lines: list[str] = []
    size = 0
    for record in records:
        lines.append("\n" if record is None else encode(record) + "\n")
        size += len(lines[-1])
        if size >= BLOCK_BYTES:
            yield Block(position, "".join(lines).encode())
            position, lines, size = position + len(lines), [], 0
    if lines:
        yield Block(position, "".join(lines).encode())
