"""Times the model-based filters on one core, beside the fastText library.

usage: python benchmarks/classifiers.py CORPUS_DIR MODELS_DIR

CORPUS_DIR holds */documents/*.jsonl.gz; MODELS_DIR holds lid.176.ftz, hate.bin and nsfw.bin.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import fasttext
import polars as pl

from commonpile.filters.language import Language
from commonpile.filters.likelihood import Likelihood
from commonpile.filters.toxicity import Toxicity

LIBRARY_READS_ONE_IN = 25


def megabytes_per_second(
    work: Callable[[pl.DataFrame], object], batches: list[pl.DataFrame]
) -> float:
    work(pl.DataFrame({"text": ["Loads the models and the kernels."]}))
    start = time.process_time()
    for batch in batches:
        work(batch)
    seconds = time.process_time() - start
    return sum(int(batch["text"].str.len_bytes().sum()) for batch in batches) / 1e6 / seconds


def main(corpus: Path, models: Path) -> None:
    files = sorted(corpus.glob("*/documents/*.jsonl.gz"))
    batches = [pl.read_ndjson(file).select("text") for file in files]
    library = fasttext.load_model(str(models / "lid.176.ftz"))
    peer = megabytes_per_second(
        lambda batch: [library.predict(text.lower().replace("\n", " ")) for text in batch["text"]],
        [batch.gather_every(LIBRARY_READS_ONE_IN) for batch in batches],
    )
    print(f"{'fastText library, lid.176.ftz':32}{peer:6.1f} MB/s")
    toxicity_models = [str(models / name) for name in ("hate.bin", "nsfw.bin")]
    stages = {
        "language, lid.176.ftz": Language.from_table({"model": str(models / "lid.176.ftz")}),
        "language, embedded": Language(),
        "toxicity, two models": Toxicity.from_table({"models": toxicity_models}),
        "likelihood": Likelihood(),
    }
    for name, stage in stages.items():
        speed = megabytes_per_second(stage.apply, batches)
        print(f"{name:32}{speed:6.1f} MB/s {speed / peer:5.1f}x")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
