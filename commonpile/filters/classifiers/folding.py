"""Shrinks fastText models to what some of their labels need.

A model is linear up to its logits, so each input row can be multiplied by the output directions
beforehand: a two-label model keeps one number of each row. Models that hash the same n-grams go
side by side in one table.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.errors import CommonpileError, suggest
from commonpile.filters.classifiers.fasttext_file import FastTextFile, read_model
from commonpile.filters.classifiers.losses import needed_logits
from commonpile.filters.classifiers.lowercase import lowercase_table
from commonpile.filters.classifiers.prepared import Arrays
from commonpile.filters.classifiers.vocabulary import Vocabulary

LABEL_PREFIX = "__label__"


def fold(paths: Sequence[Path], labels: Sequence[str], setting: str, lowercase: bool) -> Arrays:
    """The fields of an `Embedding`, and each model's `head_<i>` and `labels_<i>`."""
    models = [read_model(path) for path in paths]
    arrays: Arrays = {}
    tables = []
    for index, (path, model) in enumerate(zip(paths, models, strict=True)):
        identity = np.eye(model.output.shape[1])
        directions, arrays[f"labels_{index}"] = needed_logits(
            model.header.loss,
            model.output.times(identity).astype(np.float64),
            model.label_counts,
            label_indexes(_label_names(model), labels, str(path), setting),
        )
        if len(directions) <= len(identity):
            folded, arrays[f"head_{index}"] = directions.T, np.eye(len(directions))
        else:
            folded, arrays[f"head_{index}"] = identity, directions.T
        tables.append(model.input.times(folded))
        if not np.isfinite(tables[-1]).all():
            raise CommonpileError(f"{path} holds weights that are not numbers. Train it again.")
    widths = [table.shape[1] for table in tables]
    arrays["owners"] = np.repeat(np.arange(len(models)), widths)
    arrays["lowercase"] = lowercase_table() if lowercase else np.zeros(0, np.uint32)
    return arrays | _word_rows(models, tables) | _bucket_rows(models, tables)


def label_indexes(known: list[str], wanted: Sequence[str], model: str, setting: str) -> list[int]:
    names = dict.fromkeys(name.removeprefix(LABEL_PREFIX) for name in wanted)
    for name in names:
        if name not in known:
            raise CommonpileError(
                f"`{setting}` names '{name}', which is no label of {model}. {suggest(name, known)}"
            )
    return [known.index(name) for name in names]


def _label_names(model: FastTextFile) -> list[str]:
    return [label.decode(errors="replace").removeprefix(LABEL_PREFIX) for label in model.labels]


def _word_rows(models: list[FastTextFile], tables: list[NDArray[np.float32]]) -> Arrays:
    """Each word's weights in all models, and then whether each model knows it."""
    words = pl.concat([model.words for model in models]).unique(maintain_order=True)
    numbered = words.to_frame().with_row_index()
    width = sum(table.shape[1] for table in tables)
    rows = np.zeros((len(words), width + len(models)), np.float32)
    column = 0
    for index, (model, table) in enumerate(zip(models, tables, strict=True)):
        found = model.words.to_frame().join(numbered, "word", maintain_order="left")["index"]
        rows[found.to_numpy(), column : column + table.shape[1]] = table[: len(found)]
        rows[found.to_numpy(), width + index] = 1
        column += table.shape[1]
    entries = pl.concat([words, *(model.labels for model in models)])
    return {"word_rows": rows, **Vocabulary.of(entries)._asdict()}


def _bucket_rows(models: list[FastTextFile], tables: list[NDArray[np.float32]]) -> Arrays:
    rows = np.hstack([t[model.header.words :] for model, t in zip(models, tables, strict=True)])
    header, kept = models[0].header, models[0].kept_buckets
    if header.kept_buckets < 0:
        return {"bucket_rows": rows, "pruning": np.zeros((0, 2), np.uint32)}
    bits = np.zeros(header.features.buckets // 32 + 1, np.uint32)
    np.bitwise_or.at(bits, kept[:, 0] // 32, (1 << kept[:, 0] % 32).astype(np.uint32))
    before = np.cumsum(np.bitwise_count(bits), dtype=np.uint32) - np.bitwise_count(bits)
    in_order = kept[np.argsort(kept[:, 0]), 1]
    return {"bucket_rows": rows[in_order], "pruning": np.column_stack([bits, before])}
