"""A small corpus with work for every stage, and its recipe."""

import gzip
import json

from tokenizers import ByteLevelBPETokenizer

from tests.pipeline import prose, write_documents

RECIPE = """
tokenizer.pretrained = "{folder}/tokenizer.json"
benchmarks.quiz.path = "{folder}/quiz.jsonl"
dedup.memory_mb = 0.5
dedup.minhash = {{ enabled = true, threshold = 0.7 }}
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
    reports += [f"{text[:300]} amended {text[300:]}" for text in letters[20:25]]
    question = " ".join(f"term{number}" for number in range(30))
    reports[:2] = (f"{text} {question} Yes." for text in reports[:2])
    write_documents(folder / "quiz.jsonl", [{"question": question, "answer": "Yes."}])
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
