import pytest

from commonpile.errors import CommonpileError
from commonpile.filters.repeated_edges import RepeatedEdges
from commonpile.filters.repeated_sentences import RepeatedSentences
from tests.filters.batches import batch_of
from tests.pipeline import build_graph, kept_texts, prose, write_documents

LONG, OTHER = "The mill stands by the slow brown river.", "Nobody has ground corn there for years."


def test_sentences_of_this_version():
    assert RepeatedSentences.version == 1
    texts = [
        f"{LONG} Yes. {OTHER} Yes. {LONG}",
        LONG,
        " ".join([LONG] * 4),
        " ".join([LONG] * 5),
        "",
    ]
    outcome = RepeatedSentences().apply(batch_of(*texts))
    assert outcome.changes["text"].to_list() == [f"{LONG} Yes. {OTHER} Yes.", LONG, LONG, LONG, ""]
    assert outcome.value.to_list() == pytest.approx([1 / 3, 0, 0.75, 0.8, 0])
    assert outcome.reason.to_list() == [None, None, None, "mostly repeated sentences", None]
    assert RepeatedSentences().apply(batch_of("No.")).changes["text"].item() == "No."


def page(n, site="a.org", text=None):
    text = text or f"Home | About\n\nMenü\n{prose(n)}\nShare this\n"
    return {"id": f"{site}-{n}", "url": f"https://{site}/{n}", "text": text}


def cut(store, folder, pages, **source):
    for number, each in enumerate(pages):
        write_documents(folder / "web" / f"{number}.jsonl", [each])
    source = {"path": str(folder / "web"), "filters": ["repeated_edges"], **source}
    build_graph(store, {"sources": {"web": source}, "dedup": {"exact": False, "near": False}})
    return {id: text for (_, id), text in kept_texts(store).items()}


@pytest.mark.parametrize("shard_mb", [4, 0.0005])
def test_edges_of_this_version_in_any_shards(store, tmp_path, shard_mb):
    assert RepeatedEdges.version == 1
    untouched = [
        *(page(n, "b.org") for n in range(3)),
        *(page(n, "c.org", "Copies\nof one\ntext\nare\nleft\nto\ndedup") for n in range(4)),
        page(4, text="Home | About\nShare this"),
        page(5, text=f"Share this\nMenü\n{prose(5)}\nHome | About"),
        page(6, text=" "),
    ]
    texts = cut(store, tmp_path, [*map(page, range(4)), *untouched], shard_mb=shard_mb)
    assert texts == {each["id"]: each["text"] for each in untouched} | {
        f"a.org-{n}": prose(n) for n in range(4)
    }


def test_a_new_page_refilters_only_the_shards_that_share_its_lines(store, tmp_path, monkeypatch):
    pages = [*map(page, range(3)), *(page(n, "b.org") for n in range(4))]
    assert cut(store, tmp_path, pages, shard_mb=0.0005)["a.org-0"] == page(0)["text"]
    filtered, apply = [], RepeatedEdges.apply
    monkeypatch.setattr(
        RepeatedEdges,
        "apply",
        lambda self, batch: filtered.extend(batch["id"]) or apply(self, batch),
    )
    assert cut(store, tmp_path, [*pages, page(3)], shard_mb=0.0005)["a.org-0"] == prose(0)
    assert sorted(filtered) == [f"a.org-{n}" for n in range(4)]


def test_edges_are_counted_for_one_use(store, tmp_path):
    with pytest.raises(CommonpileError, match="use repeated_edges once"):
        cut(store, tmp_path, [page(0)], filters=["repeated_edges"] * 2)
