"""Speed and accuracy of redaction, and speed of the other rule-based filters, on real text.

    python benchmarks/redaction.py FOLDER [--review OUT.tsv]

FOLDER holds JSON Lines files with a `text` field, at any depth. Real text comes without labels,
so the review file lists each distinct replacement, and each lookalike that was left, to be judged.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import polars as pl

from commonpile.filters.boilerplate import Boilerplate
from commonpile.filters.c4 import C4
from commonpile.filters.code import Code
from commonpile.filters.gopher import Gopher
from commonpile.filters.length import Length
from commonpile.filters.pii import DETECTORS, Pii, redact
from commonpile.filters.redaction.detector import find_candidates
from commonpile.filters.reflow import Reflow
from commonpile.filters.spans import cut
from commonpile.sources.rows import DOCUMENT_SCHEMA
from commonpile.text.utf8 import Utf8

BATCH_BYTES = 4_000_000
RUNS = 3
# Wider than the filter's own patterns, so that what it misses shows.
LOOKALIKES = {
    "email": r"[^\s@]{1,40}@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}",
    "phone": r"\(?[0-9]{3}\)?[-. ][0-9]{3}[-. ][0-9]{4}",
    "ip": r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}",
}
FILTERS = {
    "length": Length(),
    "pii": Pii(),
    "boilerplate": Boilerplate(lines=("Contents",), page_numbers=True, min_line_words=3),
    "reflow": Reflow(),
    "c4": C4(),
    "gopher": Gopher(),
    "code": Code(),
}


def read_documents(folder: Path) -> pl.DataFrame:
    files = sorted(folder.rglob("*.jsonl*"))
    texts = pl.concat(pl.read_ndjson(file, schema={"text": pl.String}) for file in files)
    return texts.drop_nulls().match_to_schema(DOCUMENT_SCHEMA, missing_columns="insert")


def best_seconds(work: Callable[[pl.DataFrame], object], batches: list[pl.DataFrame]) -> float:
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        for batch in batches:
            work(batch)
        times.append(time.process_time() - start)
    return min(times)


def replace_lookalikes(batch: pl.DataFrame) -> pl.Series:
    """The usual way to redact: one regex for each kind, with no look at the context."""
    texts = batch["text"]
    for pattern in LOOKALIKES.values():
        texts = texts.str.replace_all(pattern, "")
    return texts


def print_speeds(documents: pl.DataFrame, size: int) -> None:
    number = pl.col("text").str.len_bytes().cast(pl.Int64).cum_sum() // BATCH_BYTES
    batches = documents.with_columns(batch=number).partition_by("batch", include_key=False)
    baseline = best_seconds(replace_lookalikes, batches)
    print(f"{'filter':14}{'MB/s':>7}  against three plain regexes")
    for name, stage in FILTERS.items():
        seconds = best_seconds(stage.apply, batches)
        print(f"{name:14}{size / 1e6 / seconds:7.0f}{baseline / seconds:7.2f}x")


def replaced(texts: pl.Series, kind: str) -> pl.DataFrame:
    flat = Utf8.of(texts)
    found = find_candidates(flat, DETECTORS[kind])
    spans, _ = found.spans.take(found.accepted).merged()
    return pl.DataFrame({"match": cut(flat, spans), "context": cut(flat, spans.widened(flat, 30))})


def left(redacted: pl.Series, kind: str) -> pl.DataFrame:
    pattern = LOOKALIKES[kind]
    holders = redacted.filter(redacted.str.contains(pattern))
    contexts = holders.str.extract_all(f".{{0,30}}?{pattern}.{{0,8}}").explode(empty_as_null=False)
    return pl.DataFrame({"match": contexts.str.extract(pattern, 0), "context": contexts})


def findings(texts: pl.Series) -> pl.DataFrame:
    redacted = redact(texts)
    found = [
        rows.with_columns(kind=pl.lit(kind), verdict=pl.lit(verdict))
        for kind in DETECTORS
        for verdict, rows in (("replaced", replaced(texts, kind)), ("left", left(redacted, kind)))
    ]
    distinct = pl.concat(found).group_by("kind", "verdict", "match", maintain_order=True)
    return distinct.agg(pl.len().alias("count"), pl.first("context")).with_columns(
        pl.col("context").str.replace_all(r"\s+", " ")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--review", type=Path, help="write the findings here; skip the timing")
    arguments = parser.parse_args()

    documents = read_documents(arguments.folder)
    size = int(documents["text"].str.len_bytes().cast(pl.Int64).sum())
    print(f"{documents.height:,} documents, {size / 1e6:.1f} MB")
    found = findings(documents["text"])
    totals = found.group_by("kind", "verdict", maintain_order=True)
    print(totals.agg(pl.sum("count"), distinct=pl.len()))
    if arguments.review:
        found.write_csv(arguments.review, separator="\t")
    else:
        print_speeds(documents, size)


if __name__ == "__main__":
    main()
