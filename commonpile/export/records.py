"""Documents as Dolma's JSON Lines, or as flat Parquet."""

from pathlib import Path

import polars as pl

FLAT = (
    "id",
    "text",
    "source",
    "created",
    "license",
    "evidence",
    "url",
    "authors",
    "split",
    "metadata",
)


def dolma_lines(documents: pl.DataFrame) -> pl.DataFrame:
    """A reader's own metadata stays one JSON string, so that all files have one schema."""
    metadata = pl.struct(
        "license", "url", "authors", "split", license_evidence="evidence", extra="metadata"
    )
    return documents.select(
        "id", "text", "source", "created", metadata.alias("metadata"), pl.col("^tokens$")
    )


def write_gzipped_lines(rows: pl.DataFrame, path: Path) -> None:
    from xopen import xopen

    path.parent.mkdir(parents=True, exist_ok=True)
    with xopen(path, "wb", compresslevel=1, threads=0) as file:
        rows.write_ndjson(file)


def write_dolma(folder: Path, part: tuple[int, pl.DataFrame]) -> int:
    number, documents = part
    write_gzipped_lines(dolma_lines(documents), folder / "documents" / f"{number:05}.jsonl.gz")
    return documents.height


def write_parquet(folder: Path, part: tuple[int, pl.DataFrame]) -> int:
    number, documents = part
    flat = documents.select(*FLAT, pl.col("^tokens$")).rechunk()
    flat.write_parquet(folder / f"{number:05}.parquet", row_group_size=10_000, mkdir=True)
    return documents.height
