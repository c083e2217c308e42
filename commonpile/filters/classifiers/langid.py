"""The embedded language detector: py3langid's naive Bayes model over byte n-grams."""

from importlib.metadata import version
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from commonpile.filters.classifiers.folding import label_indexes
from commonpile.filters.classifiers.prepared import Arrays, prepared
from commonpile.text.masks import lean_kernel
from commonpile.text.utf8 import Utf8


class _Model(NamedTuple):
    moves: NDArray[np.uint32]
    move_rows: NDArray[np.uint32]
    features: NDArray[np.int32]
    weights: NDArray[np.float32]
    priors: NDArray[np.float32]


def _prepare() -> Arrays:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    model = LanguageIdentifier.from_model_file(MODEL_FILE)
    return {
        "moves": np.asarray(model.tk_nextmove, np.uint32).reshape(-1, 256),
        "move_rows": np.asarray(model.tk_row, np.uint32),
        "features": np.asarray(model.tk_output, np.int32),
        "weights": model.nb_ptc.astype(np.float32),
        "priors": model.nb_pc,
        "languages": np.array(model.nb_classes),
    }


@lean_kernel
def _logits(
    model: _Model,
    texts: Utf8,
    counts: NDArray[np.int32],
    seen: NDArray[np.int32],
    logits: NDArray[np.float32],
) -> None:
    for row in range(len(logits)):
        state = distinct = 0
        for at in range(texts.offsets[row], texts.offsets[row + 1]):
            state = model.moves[model.move_rows[state], texts.data[at]]
            feature = model.features[state]
            if feature >= 0:
                seen[distinct] = feature
                distinct += counts[feature] == 0
                counts[feature] += 1
        for index in range(distinct):
            feature = seen[index]
            weight = np.float32(np.log1p(counts[feature]))
            counts[feature] = 0
            for language in range(logits.shape[1]):
                logits[row, language] += weight * model.weights[feature, language]


def language_scores(texts: pl.Series, languages: tuple[str, ...], setting: str) -> pl.Series:
    arrays = prepared(["py3langid", version("py3langid")], _prepare)
    label_indexes(arrays["languages"].tolist(), languages, "the embedded detector", setting)
    model = _Model(*(arrays[name] for name in _Model._fields))
    flat = Utf8.of(texts)
    logits = np.zeros((len(texts), len(model.priors)), np.float32)
    counts, seen = np.zeros((2, len(model.weights) + 1), np.int32)
    _logits(model, flat, counts, seen, logits)
    logits = (logits + model.priors) / np.sqrt(np.diff(flat.offsets).clip(1))[:, None]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    wanted = np.isin(arrays["languages"], languages)
    return pl.Series("score", odds[:, wanted].sum(axis=1) / odds.sum(axis=1))
