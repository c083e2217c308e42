"""A small corpus with work for every stage, and its recipe."""

import gzip
import json

from tokenizers import ByteLevelBPETokenizer

from tests.pipeline import prose

RECIPE = """
tokenizer.pretrained = "{folder}/tokenizer.json"
dedup.memory_mb = 0.5
"""
SOURCE = """
[sources.{name}]
path = "{dumps}/{name}"
license = "CC-BY-4.0"
shard_mb = 0.04
filters = ["tests.cluster.turnstile:Turnstile", {{ name = "length", min_words = 10 }}, "pii"]
"""


def write_dumps(folder):
    """`letters` is many files, each one worker's task. `reports` is one, which they all share."""
    letters = [prose(number) + f" Write to desk{number}@mail.org." for number in range(720)]
    reports = [prose(f"report {number}") for number in range(200)]
    reports += [*letters[:10], *(text + " Sent twice." for text in letters[-10:]), "Too short."]
    files = {f"letters/{n:02}": letters[60 * n : 60 * n + 60] for n in range(12)}
    for name, texts in (files | {"reports/all": reports}).items():
        lines = (json.dumps({"id": f"{name}/{n}", "text": text}) for n, text in enumerate(texts))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(letters[:50], 400, show_progress=False)
    tokenizer.save(str(folder / "tokenizer.json"))


def write_recipe(path, folder, dumps):
    sources = (SOURCE.format(name=name, dumps=dumps) for name in ("letters", "reports"))
    path.write_text(RECIPE.format(folder=folder) + "".join(sources))
    return path
