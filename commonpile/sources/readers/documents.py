"""Documents that are already text: Dolma or flat records, in JSON Lines, Parquet or CSV."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from commonpile.documents import Document
from commonpile.errors import CommonpileError
from commonpile.recipe.settings import Settings
from commonpile.sources.formats.record_files import blocks_of, format_of
from commonpile.sources.reader import Dump, Reader, Record

if TYPE_CHECKING:
    import polars as pl

USUAL_PLACES = {
    "id": ["id"],
    "text": ["text"],
    "url": ["url", "metadata.url", "metadata.oa_url"],
    "license": [
        "license",
        "licence",
        "metadata.all_licenses",
        "metadata.license",
        "metadata.licence",
        "metadata.oa_license",
    ],
    "authors": ["authors", "author", "metadata.authors", "metadata.author"],
    "created": ["created", "date", "metadata.created", "metadata.date"],
    "metadata": ["metadata"],
}


class Fields(Settings):
    """A record's name for each field: `key` or `key.subkey`. "" means that there is none."""

    id: str | None = None
    text: str | None = None
    url: str | None = None
    license: str | None = None
    authors: str | None = None
    created: str | None = None
    metadata: str | None = None


class Documents(Reader):
    expects = "JSON Lines, JSON, CSV or TSV (plain, .gz, .zst, .bz2 or .xz), or Parquet"
    holds_gil = False

    fields: Fields = Fields()

    def dumps(self, names: Sequence[str]) -> Iterable[Dump]:
        if len(names) == 1:  # named by the user, so its ending does not matter
            return [Dump((names[0],))]
        # Dolma keeps its taggers' output beside the documents, under the same file names.
        tags = {name.replace("/documents/", "/attributes/").rpartition("/attributes/")[0]
                for name in names if "/documents/" in name}  # fmt: skip
        return [
            Dump((name,))
            for name in names
            if format_of(name) and name.rpartition("/attributes/")[0] not in tags
        ]

    def records(self, files: Mapping[str, Path], scratch: Path) -> Iterator[Record]:
        ((name, path),) = files.items()
        if path.stat().st_size == 0:
            raise CommonpileError(f"{path} is empty. Fetch it again, or remove it.")
        paths = [path.lower() for options in self._paths().values() for path in options]
        for block in blocks_of(path, {*paths, *(path.partition(".")[0] for path in paths)}):
            yield Record(name, block.position, len(block.lines), block.lines)

    def read(self, records: Sequence[Record]) -> "pl.DataFrame":
        import numpy as np
        import polars as pl

        from commonpile.sources.formats.field_mapping import document_columns
        from commonpile.sources.rows import ROW_SCHEMA

        rows = document_columns(b"".join(record.payload for record in records), self._paths())
        first_lines = np.cumsum([0, *(record.payload.count(b"\n") for record in records[:-1])])
        line = rows["line"].to_numpy()
        block = np.searchsorted(first_lines, line, side="right") - 1
        shift = np.array([record.position for record in records]) - first_lines
        return rows.with_columns(
            file=pl.Series([record.file for record in records]).gather(block),
            position=pl.Series(line + shift[block], dtype=pl.Int64),
        ).select(ROW_SCHEMA.names())

    def parse(self, record: Record) -> Iterable[Document]:
        raise NotImplementedError("records are read as columns")

    def _paths(self) -> dict[str, list[str]]:
        return {
            field: USUAL_PLACES[field] if named is None else [named] if named else []
            for field, named in self.fields
        }
