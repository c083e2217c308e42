"""Times the audit commands, start-up included, on a store of many short documents.

python benchmarks/audits.py FOLDER [DOCUMENTS]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

RECIPE = """
[sources.pages]
path = "pages.parquet"
license = "CC-BY-4.0"
filters = ["length", "pii"]
[dedup]
near = false
[tokenizer]
vocab_size = 1000
sample_bytes = 200_000
[mixture]
weights = { pages = 1 }
[training]
steps = 8
warmup_steps = 2
cooldown_steps = 2
"""
WORDS_EACH = 24


def write_pages(path: Path, count: int) -> None:
    """The first page has an address, so that explaining it must redact."""
    vocabulary = pl.Series(
        [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in "aeiou" for c in "lmnrst"]
    )
    draws = np.random.default_rng(0).integers(len(vocabulary), size=(WORDS_EACH, count))
    number = pl.int_range(count)
    pl.select(
        id=pl.format("page-{}", number),
        text=pl.concat_str([pl.lit(vocabulary.gather(row)) for row in draws], separator=" ")
        + pl.when(number == 0).then(pl.lit(" editor@mailhost.org")).otherwise(pl.lit(" the end.")),
        url=pl.format("https://www.site{}.example.org/posts/{}/", number % 100, number),
    ).write_parquet(path)


def timed(folder: Path, *arguments: str) -> None:
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "commonpile", *arguments]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - start
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{cpu:6.1f} s CPU {wall:6.1f} s wall  {' '.join(arguments)}", flush=True)


def main(folder: Path, count: int) -> None:
    folder.mkdir(parents=True)
    write_pages(folder / "pages.parquet", count)
    (folder / "recipe.toml").write_text(RECIPE)
    for command in (
        "run recipe.toml --until model",
        "explain page-777",
        "explain http://site77.example.org/posts/777?utm_source=feed",
        "explain page-0",
        "export out",
        "release v1",
        "takedown --domain site7.example.org",
        "explain page-777",
        "takedown --domain site7.example.org --purge",
        "verify",
        "gc",
    ):
        timed(folder, *command.split())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
