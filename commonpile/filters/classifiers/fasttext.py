"""Scores text with fastText classifiers, as the library's `predict` would."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.files.checksums import remembered_sha256_of
from commonpile.files.locations import local_copy
from commonpile.filters.classifiers.embedding import Embedding, Workspace, embed
from commonpile.filters.classifiers.fasttext_file import read_header
from commonpile.filters.classifiers.folding import fold
from commonpile.filters.classifiers.losses import scores_of
from commonpile.filters.classifiers.lowercase import with_irregulars_lowered
from commonpile.filters.classifiers.prepared import prepared
from commonpile.filters.classifiers.vocabulary import Vocabulary
from commonpile.recipe.settings import Location
from commonpile.text.sentences import Spans, whole_texts
from commonpile.text.utf8 import Utf8

_SPANS_AT_ONCE = 16_384
_loading = threading.Lock()


class _Group(threading.local):
    """Models that share one pass over the text. Each thread gets a word cache of its own."""

    def __init__(self, embedding: Embedding, heads: list[tuple[str, NDArray, NDArray]]) -> None:
        self._embedding, self._heads = embedding, heads
        self._workspace = Workspace.of(embedding)

    def scores(self, data: NDArray[np.uint8], spans: Spans) -> list[NDArray[np.float64]]:
        means = embed(self._embedding, self._workspace, data, spans)
        scores = []
        for index, (loss, head, labels) in enumerate(self._heads):
            own = means[:, self._embedding.owners == index]
            # Unlike a BLAS product, einsum rounds a row alike in batches of any size.
            logits = np.einsum("rc,cl->rl", np.ascontiguousarray(own), head)
            scores.append(np.where(np.isnan(own).any(axis=1), 0, scores_of(loss, logits, labels)))
        return scores


@lru_cache(maxsize=32)
def _groups(
    files: tuple[tuple[Path, str], ...], labels: tuple[str, ...], setting: str, lowercase: bool
) -> list[_Group]:
    headers = {path: read_header(path) for path, _ in files}
    checksums = dict(files)
    alike = defaultdict(list)
    for path, header in headers.items():
        alike[header.features if header.kept_buckets < 0 else path].append(path)
    groups = []
    for paths in alike.values():
        key = ["fasttext", [checksums[path] for path in paths], labels, lowercase]
        arrays = prepared(key, lambda paths=paths: fold(paths, labels, setting, lowercase))  # type: ignore[misc]
        tables = (arrays[name] for name in Embedding._fields[2:])
        embedding = Embedding(headers[paths[0]].features, Vocabulary.within(arrays), *tables)
        heads = [
            (headers[path].loss, arrays[f"head_{index}"], arrays[f"labels_{index}"])
            for index, path in enumerate(paths)
        ]
        groups.append(_Group(embedding, heads))
    return groups


class Classifier:
    """The summed score of some labels, on whichever of the models gives the highest.

    Cheap to make for each batch: models and word caches are kept. Errors name the two settings.
    """

    def __init__(
        self,
        models: Sequence[Location],
        labels: Sequence[str],
        *,
        model_setting: str,
        label_setting: str,
        lowercase: bool = False,
    ) -> None:
        self._lowercase = lowercase
        with _loading:
            paths = [local_copy(model, model_setting) for model in models]
            for path in paths:
                read_header(path)  # refuses a folder or a wrong file before it is read in full
            files = tuple((path, remembered_sha256_of(path)) for path in paths)
            self._groups = _groups(files, tuple(labels), label_setting, lowercase)

    def score_texts(self, texts: pl.Series) -> pl.Series:
        """Scores each text as one line, without the white space at its ends."""
        flat = Utf8.of(with_irregulars_lowered(texts) if self._lowercase else texts)
        return pl.Series("score", self.score_spans(flat.data, whole_texts(flat)))

    def score_spans(self, data: NDArray[np.uint8], spans: Spans) -> NDArray[np.float64]:
        highest = np.zeros(len(spans.starts))
        for start in range(0, len(highest), _SPANS_AT_ONCE):
            part = slice(start, start + _SPANS_AT_ONCE)
            for group in self._groups:
                for scores in group.scores(data, Spans(spans.starts[part], spans.stops[part])):
                    highest[part] = np.maximum(highest[part], scores)
        return highest
