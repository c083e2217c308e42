"""Runs one reader and the licence gate on files, without a store."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import polars as pl

from commonpile.engine.engine import Engine
from commonpile.errors import CommonpileError
from commonpile.recipe.loading import recipe_from_table
from commonpile.recipe.recipe import Recipe
from commonpile.rights.gate import Gate
from commonpile.sources.local_files import files_at
from commonpile.sources.pieces import pieces_of, records_of
from commonpile.sources.registry import reader_class, reader_of
from commonpile.sources.rows import read_rows

PIECE_BYTES = 1_000_000


def extract(
    recipe: Recipe, source: str, paths: Sequence[str], engine: Engine
) -> Iterator[pl.DataFrame]:
    """Batches of rows, with `admitted` and `reason`. A reader's name stands for a source."""
    gate = Gate(allow=recipe.licenses.allow)
    if source in recipe.sources:
        gate = Gate(allow=recipe.licenses.allow, grant=recipe.sources[source].license)
    else:
        reader_class(source)
        recipe = recipe_from_table({"sources": {source: {"reader": source}}}, Path.cwd())
    local = recipe.sources[source].model_copy(update={"origin": None})
    reader = reader_of(recipe.model_copy(update={"sources": {source: local}}), source)

    files = _files_at_all(paths)
    dumps = [{name: files[name] for name in dump.files} for dump in reader.dumps(list(files))]
    if not dumps:
        raise CommonpileError(f"Nothing to read in {', '.join(paths)}: expected {reader.expects}.")
    pieces = pieces_of(records_of(reader, dumps), PIECE_BYTES)
    # Starting processes takes longer than reading a small input.
    large = sum(file.stat().st_size for file in files.values()) > PIECE_BYTES
    read = partial(read_rows, reader)
    for rows in engine.map(read, pieces, source, holds_gil=reader.holds_gil and large):
        outcome = gate.apply(rows)
        reason = rows["error"].fill_null(outcome["reason"])
        yield rows.with_columns(
            outcome["license"], outcome["evidence"], admitted=reason.is_null(), reason=reason
        )


def _files_at_all(paths: Sequence[str]) -> dict[str, Path]:
    """Names keep their folders, which can be all that tells a site or a collection."""
    files = [file for path in paths for file in files_at(path).values()]
    base = Path(os.path.commonpath([file.parent.parent for file in files]))
    return {file.relative_to(base).as_posix(): file for file in sorted(files)}
