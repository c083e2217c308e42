"""Search in three steps, each on far less text than the last: runs, shapes, then context."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from commonpile.filters.redaction.spans import Indices, Runs, cut
from commonpile.text.utf8 import Utf8

CONTEXT_BYTES = 48

before = pl.col("before").str.contains
match = pl.col("match").str.contains
after = pl.col("after").str.contains

_CANDIDATES = pl.Schema(
    {
        "row": pl.Int64(),
        "start": pl.Int64(),
        "stop": pl.Int64(),
        "match": pl.String(),
        "placeholder": pl.String(),
        "accepted": pl.Boolean(),
    }
)


class Detector(NamedTuple):
    placeholder: str
    where: Runs | str
    """The runs to search, or a regex that picks whole texts."""
    shape: str
    """The regex for a candidate."""
    accept: pl.Expr
    """Judges a candidate by its `match` and the text `before` and `after` it."""


def find_candidates(texts: pl.Series, detectors: Iterable[Detector]) -> pl.DataFrame:
    """One row for each candidate, accepted or not. `start` and `stop` count bytes in its text."""
    flat = Utf8.of(texts)
    regions: dict[Runs | str, tuple[Indices, pl.Series]] = {}
    found = [_CANDIDATES.to_frame()]
    for detector in detectors:
        if detector.where not in regions:
            starts, stops = _bounds(detector.where, texts, flat)
            regions[detector.where] = starts, cut(flat, starts, stops)
        starts, stops = _matches(*regions[detector.where], detector.shape)
        if len(starts):
            found.append(_judged(flat, starts, stops, detector))
    return pl.concat(found)


def _bounds(where: Runs | str, texts: pl.Series, flat: Utf8) -> tuple[Indices, Indices]:
    if isinstance(where, Runs):
        return where.find(flat)
    rows = texts.str.contains(where).arg_true().to_numpy()
    return flat.offsets[rows], flat.offsets[rows + 1]


def _matches(starts: Indices, regions: pl.Series, shape: str) -> tuple[Indices, Indices]:
    """Polars gives no positions for matches, so they are bracketed with NULs, which are found."""
    rows = regions.str.contains(shape).arg_true().to_numpy()
    if not len(rows):
        return starts[:0], starts[:0]
    marked = Utf8.of(regions[rows].str.replace_all(shape, "\0${0}\0"))
    marks = np.flatnonzero(marked.data == 0)
    region = np.searchsorted(marked.offsets, marks, side="right") - 1
    earlier_marks = np.arange(len(marks)) - np.searchsorted(region, region)
    bounds = starts[rows][region] + marks - marked.offsets[region] - earlier_marks
    return bounds[0::2].copy(), bounds[1::2].copy()


def _judged(flat: Utf8, starts: Indices, stops: Indices, detector: Detector) -> pl.DataFrame:
    rows = np.searchsorted(flat.offsets, starts, side="right") - 1
    firsts, lasts = flat.offsets[rows], flat.offsets[rows + 1]
    candidates = {
        "row": rows,
        "start": starts - firsts,
        "stop": stops - firsts,
        "before": cut(flat, np.maximum(starts - CONTEXT_BYTES, firsts), starts),
        "match": cut(flat, starts, stops),
        "after": cut(flat, stops, np.minimum(stops + CONTEXT_BYTES, lasts)),
    }
    return (
        pl.DataFrame(candidates)
        .with_columns(placeholder=pl.lit(detector.placeholder), accepted=detector.accept)
        .select(_CANDIDATES.names())
    )
