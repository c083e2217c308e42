"""Finds a document's fields in flat or Dolma records, as columns."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from commonpile.sources.formats.dates import iso_date
from commonpile.sources.formats.json_columns import checked_columns

Paths = Mapping[str, Sequence[str]]
"""For each field, where to look in order: a key, or `key.subkey`."""


def document_columns(lines: bytes, paths: Paths) -> pl.DataFrame:
    """Document's columns, with `line` (from 0) and `error`."""
    paths = {field: _spellings(options) for field, options in paths.items()}
    everywhere = [path for options in paths.values() for path in options]
    keys = {key for path in everywhere for key in (path, path.partition(".")[0])}
    found = _with_nested(checked_columns(lines, keys, paths["text"]), everywhere)
    filled = {column.name for column in found if column.null_count() < found.height}

    def first(field: str, value: Callable[[str], pl.Expr] = pl.col) -> pl.Expr:
        choices = [
            pl.when(pl.col(path).str.contains(r"\S") if field != "text" else True).then(value(path))
            for path in paths[field]
            if path in filled
        ]
        return pl.coalesce(*choices, pl.lit(None, pl.String))

    columns = found.with_columns(
        **{f"={field}": first(field) for field in paths},
        **{"=evidence": first("license", lambda path: pl.lit(f"the record's `{path}` field"))},
    ).select(pl.col("^[=#].*$").name.map(lambda name: name[1:]))
    missing_text = pl.when(pl.col("text").is_null()).then(pl.lit(f"no `{paths['text'][0]}` field"))
    return columns.with_columns(
        pl.col("url", "license").str.strip_chars(),
        _each_distinct(columns["authors"], _author_names, pl.List(pl.String())),
        _dates(columns["created"]),
        pl.col("metadata").str.extract(r"(?s)^\s*(\{.*\})\s*$"),
        error=pl.coalesce("error", missing_text),
        refusal=pl.lit(None, pl.String),
    )


def _spellings(paths: Iterable[str]) -> list[str]:
    cases = (str, str.lower, str.capitalize, str.title, str.upper)
    return list(dict.fromkeys(case(path) for path in paths for case in cases)) + [
        f"{key}.{case(subkey)}"
        for key, _, subkey in (path.partition(".") for path in paths)
        if subkey
        for case in (str.capitalize, str.upper)
    ]


def _with_nested(columns: pl.DataFrame, paths: Iterable[str]) -> pl.DataFrame:
    subkeys = defaultdict(set)
    for key, _, subkey in (path.partition(".") for path in paths):
        if subkey and columns[key].null_count() < columns.height:
            subkeys[key].add(subkey)
    for key, names in subkeys.items():
        is_object = pl.col(key).str.contains(r"^\s*\{")
        objects = pl.when(is_object).then(pl.col(key).str.replace_all(r"[\r\n]", " "))
        lines = columns.select(objects.otherwise(pl.lit("{}")).str.join("\n") + "\n")
        nested = checked_columns(lines.to_series().cast(pl.Binary).item(), names, [])
        columns = columns.with_columns(
            *(pl.col(f"{key}.{name}").fill_null(nested[name]) for name in names),
            pl.col("#error").fill_null(f"`{key}` is " + nested["#error"]),
        )
    return columns


def _each_distinct(values: pl.Series, convert: Callable[[str], Any], dtype: pl.DataType) -> pl.Expr:
    distinct = values.fill_null("").unique()
    converted = pl.Series([convert(value) for value in distinct], dtype=dtype)
    column = pl.col(values.name).fill_null("")
    return column.replace_strict(distinct, converted, return_dtype=dtype)


def _author_names(stated: str) -> list[str]:
    try:
        value = json.loads(stated) if stated.startswith(("[", "{")) else stated
    except ValueError:
        value = stated
    names = (_name(author) for author in (value if isinstance(value, list) else [value]))
    return [name for name in names if name]


def _name(author: object) -> str:
    if isinstance(author, dict):
        parts = [author.get("name")] if "name" in author else list(author.values())
        return " ".join(part.strip() for part in parts if isinstance(part, str)).strip()
    if isinstance(author, list):
        return " ".join(filter(None, map(_name, author)))
    return "" if author is None else str(author).strip()


def _dates(stated: pl.Series) -> pl.Series:
    """ISO dates pass untouched, so that only unusual spellings cost Python's time."""
    is_iso = stated.str.contains(r"^\d{4}(-\d\d(-\d\d(T[\d:.]+(Z|[-+][\d:]+)?)?)?)?$")
    if is_iso.all():
        return stated
    unusual = stated.set(is_iso.fill_null(True), None)
    converted = _each_distinct(unusual, lambda date: iso_date(date) or date or None, pl.String())
    return unusual.to_frame().select(converted).to_series().fill_null(stated)
