"""Search in three steps, each on far less text than the last: regions, shapes, then context."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from commonpile.filters.redaction.rules import Rule, judge
from commonpile.filters.spans import Indices, Runs, Spans, cut, in_context
from commonpile.text.utf8 import Utf8

HINT_REACH_BYTES = 128


class Detector(NamedTuple):
    placeholder: str
    where: Runs | str
    """The runs to search, or a quick regex near whose matches to search."""
    shape: str
    """The regex for a candidate."""
    rules: Sequence[Rule]


class Candidates(NamedTuple):
    """What has the right shape. Each array has one entry for every span."""

    spans: Spans
    accepted: np.ndarray
    placeholders: np.ndarray


def find_candidates(texts: pl.Series, flat: Utf8, detectors: Sequence[Detector]) -> Candidates:
    """`flat` is the same texts, and the spans count its bytes."""
    regions: dict[Runs | str, tuple[Indices, pl.Series]] = {}
    found, verdicts = [], []
    for _, where, shape, rules in detectors:
        if where not in regions:
            spans = where.find(flat) if isinstance(where, Runs) else _near(where, texts, flat)
            regions[where] = spans.starts, cut(flat, spans)
        spans = _matches(*regions[where], shape)
        found.append(spans)
        if len(spans.starts):
            verdicts.append(judge(in_context(flat, spans), rules).to_numpy())
    placeholders = [detector.placeholder for detector in detectors]
    return Candidates(
        Spans(*map(np.concatenate, zip(*found, strict=True))),
        np.concatenate([np.zeros(0, np.bool_), *verdicts]),
        np.repeat(np.array(placeholders, object), [len(spans.starts) for spans in found]),
    )


def _near(hint: str, texts: pl.Series, flat: Utf8) -> Spans:
    rows = np.flatnonzero(texts.str.contains(hint).to_numpy() == 1)
    whole = Spans(flat.offsets[rows], flat.offsets[rows + 1])
    hints = _matches(whole.starts, cut(flat, whole), hint)
    return hints.widened(flat, HINT_REACH_BYTES).merged()[0]


def _matches(starts: Indices, regions: pl.Series, shape: str) -> Spans:
    """Polars gives no positions for matches, so they are bracketed with NULs, which are found."""
    rows = np.flatnonzero(regions.str.contains(shape).to_numpy()) if len(starts) else starts
    if not len(rows):
        return Spans(starts[:0], starts[:0])
    marked = Utf8.of(regions[rows].str.replace_all(shape, "\0${0}\0"))
    marks = np.flatnonzero(marked.data == 0)
    region = np.searchsorted(marked.offsets, marks, side="right") - 1
    earlier_marks = np.arange(len(marks)) - np.searchsorted(region, region)
    bounds = starts[rows][region] + marks - marked.offsets[region] - earlier_marks
    return Spans(bounds[0::2].copy(), bounds[1::2].copy())
