import bz2
import gzip
import json
import subprocess
import sys

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from commonpile.errors import CommonpileError
from commonpile.evaluation.data import examples, items
from commonpile.recipe.evaluation import BenchmarkSettings
from tests import loopback
from tests.evaluation.benchmark_material import item, write_lines
from tests.hub import publish

internet = loopback.internet
PIQA = [item("piqa", n) for n in range(3)]
LINES = "".join(json.dumps(row) + "\n" for row in PIQA)


def at(path):
    return BenchmarkSettings(path=str(path))


def test_every_format_gives_the_same_items(tmp_path):
    table = pa.Table.from_pylist(PIQA)
    pq.write_table(table, tmp_path / "a.parquet")
    for name, writer in [("b.arrow", pa.ipc.new_stream), ("c.arrow", pa.ipc.new_file)]:
        with writer(tmp_path / name, table.schema) as file:
            file.write_table(table)
    (tmp_path / "d.jsonl.gz").write_bytes(gzip.compress(LINES.encode()))
    (tmp_path / "e.jsonl").write_text("\ufeff" + LINES + "\n", newline="\r\n")
    (tmp_path / "f.json").write_text(json.dumps(PIQA, indent=1))
    assert [items("piqa", at(path)) for path in tmp_path.iterdir()] == [PIQA] * 6


@pytest.mark.parametrize(
    ("scored", "others"),
    [
        (["test.jsonl"], ["train.jsonl", "test_sample.jsonl", "README.md"]),
        (["test_requests.jsonl"], ["validation.jsonl"]),
        (["test/data-00000-of-00001.jsonl"], ["test/state.json", "train/data.jsonl"]),
        (
            ["ARC-Easy/test-00000-of-00002.jsonl", "ARC-Easy/test-00001-of-00002.jsonl"],
            ["ARC-Challenge/test-00000-of-00001.jsonl"],
        ),
        (["a.jsonl", "b.jsonl"], []),
    ],
)
def test_a_folder_gives_only_the_scored_split(tmp_path, scored, others):
    for name in scored + others:
        write_lines(tmp_path / name, [{**item("arc_easy", 0), "id": name}])
    assert [row["id"] for row in items("arc_easy", at(tmp_path))] == scored


def test_other_layouts_get_the_hubs_columns(tmp_path):
    doc = {"query": "Question: Why?\nAnswer:", "choices": ["a", "b"], "gold": 1}
    requests = [{"doc_id": n, "doc": doc, "request": {}} for n in (0, 0, 1_000_000)]
    assert items("arc_easy", at(write_lines(tmp_path / "arc.jsonl", requests))) == [
        {"question": "Why?", "choices": {"text": ["a", "b"], "label": ["A", "B"]}, "answerKey": "B"}
    ]
    path = write_lines(tmp_path / "l.jsonl", [{"context": "a b", "continuation": "c"}])
    assert items("lambada_openai", at(path)) == [{"text": "a b c"}]
    path = write_lines(tmp_path / "b.jsonl", [{"passage": "p", "question": "q", "answer": True}])
    assert items("boolq", at(path))[0]["label"] == 1
    (tmp_path / "h.txt.bz2").write_bytes(bz2.compress(b"Tea: Boil it.\n2\na\nb\nc\nd\n"))
    (row,) = items("hellaswag", at(tmp_path / "h.txt.bz2"))
    assert (row["ctx_a"], row["endings"][int(row["label"])]) == ("Boil it.", "c")


def test_mbpp_is_split_by_task_id(tmp_path):
    rows = [{**item("mbpp", 0), "task_id": n} for n in (2, 11, 510, 511)]
    settings = at(write_lines(tmp_path / "mbpp.jsonl", rows))
    assert [row["task_id"] for row in items("mbpp", settings)] == [11, 510]
    assert [row["task_id"] for row in examples("mbpp", settings)] == [2]


def test_scored_items_are_never_their_own_examples(tmp_path):
    with pytest.raises(CommonpileError, match=r"benchmarks\.piqa\.shots_path"):
        examples("piqa", at(write_lines(tmp_path / "piqa.jsonl", PIQA)))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is missing"),
        ({"validation.jsonl": b""}, "no validation items"),
        ({"train.jsonl": LINES.encode()}, "no validation items"),
        ({"validation.jsonl": LINES.encode() + b"{"}, "line 4"),
        ({"validation.jsonl.gz": gzip.compress(LINES.encode())[:-20]}, "Cannot read"),
        ({"validation.parquet": b"version https://example.org/pointer"}, "Cannot read"),
        ({"validation.jsonl": b'{"goal": "a"}'}, "no `sol1`"),
        ({"validation.jsonl": json.dumps({**PIQA[0], "label": -1}).encode()}, "no `label`"),
        ({"validation.jsonl": b"", "validation.parquet": b""}, "several candidates"),
    ],
)
def test_a_bad_copy_is_named(tmp_path, files, message):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(CommonpileError, match=message) as error:
        items("piqa", at(tmp_path))
    assert "enchmark piqa" in str(error.value)


def test_a_benchmark_of_the_users_own(tmp_path):
    assert items("mine", at(write_lines(tmp_path / "a.jsonl", [{"q": "Why?"}]))) == [{"q": "Why?"}]
    with pytest.raises(CommonpileError, match="Did you mean 'gsm8k'"):
        items("gsm8", BenchmarkSettings())


def test_a_copy_at_a_url(internet):
    assert items("piqa", at(internet.serve("/piqa.jsonl", LINES))) == PIQA


def test_the_hub_is_asked_once_and_its_failure_names_the_benchmark(internet, monkeypatch):
    calls = []

    def load_dataset(*arguments, **options):
        calls.append((arguments, options))
        return datasets.Dataset.from_list(PIQA)

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    with pytest.raises(CommonpileError, match=r"piqa is missing.*benchmarks\.piqa\.path"):
        items("piqa", BenchmarkSettings())
    commit = publish(internet, "baber/piqa", {})
    assert [items("piqa", BenchmarkSettings()) for _ in range(2)] == [PIQA] * 2
    assert calls == [(("baber/piqa", None), {"split": "validation", "revision": commit})]


def test_items_and_suites_import_nothing_heavy():
    code = "import sys, commonpile.evaluation.data, commonpile.evaluation.model_scores;"
    code += "sys.exit(sorted({'torch', 'lm_eval', 'polars', 'dagster'} & set(sys.modules)) or 0)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_samples_have_their_published_sizes(samples):
    sizes = {"arc_easy": 2376, "hellaswag": 10042, "mbpp": 500, "mmlu": 14042, "openbookqa": 500}
    assert {name: len(items(name, at(samples / "benchmarks" / name))) for name in sizes} == sizes
