import pytest

from commonpile.errors import CommonpileError
from tests.pipeline import build_graph, ledger_rows, prose, write_documents


def drops(store, tmp_path, documents, passes, **dedup):
    sources = {
        "other": {"path": str(write_documents(tmp_path / "b.jsonl", documents[:1]))},
        "site": {"path": str(write_documents(tmp_path / "a.jsonl", documents)), "dedup": passes},
    }
    sources = {name: source | {"filters": []} for name, source in sources.items()}
    build_graph(store, {"sources": sources, "dedup": {"exact": False, "near": False, **dedup}})
    return {
        f"{source}:{id}": (row["stage"], f"{row['partner_source']}:{row['partner_id']}")
        for (source, id), row in ledger_rows(store).items()
        if row["stage"]
    }


def test_the_latest_copy_of_a_url_stays(store, tmp_path):
    documents = [
        {"id": "1", "text": prose(1), "url": "http://example.org/a/", "created": "2020"},
        {"id": "2", "text": prose(2), "url": "https://www.example.org/a", "created": "2021"},
        {"id": "3", "text": prose(3)},
        {"id": "4", "text": prose(4)},
    ]
    assert drops(store, tmp_path, documents, ["url"]) == {"site:1": ("source_url_dedup", "site:2")}


def test_paragraphs_count_whatever_their_order_and_blank_lines_do_not(store, tmp_path):
    pages = {"1": [1, 2, 3, 4], "2": [4, 3, 2, 1, 5], "3": [1, 2, 3, 6, 7], "4": []}
    documents = [{"id": id, "text": "\n\n".join(map(prose, page))} for id, page in pages.items()]
    assert drops(store, tmp_path, documents, ["paragraph"]) == {
        "site:2": ("source_paragraph_dedup", "site:1")
    }


def test_a_source_can_have_a_lower_threshold_of_its_own(store, tmp_path):
    documents = [{"id": "1", "text": prose(1)}, {"id": "2", "text": f"{prose(1)} {prose(2, 20)}"}]
    assert drops(store, tmp_path, documents, [], near=True, exact=True).keys() == {"site:1"}
    assert drops(store, tmp_path, documents, ["near"]) == {
        "site:2": ("source_near_dedup", "site:1")
    }


def test_minhash_is_an_asset_of_its_own(store, tmp_path):
    documents = [{"id": "1", "text": prose(1)}, {"id": "2", "text": prose(2)}]
    assert drops(store, tmp_path, documents, [], minhash={"enabled": True}) == {
        "site:1": ("minhash_dedup", "other:1")
    }


def test_an_unknown_pass_suggests_the_nearest(store, tmp_path):
    with pytest.raises(CommonpileError, match="Did you mean 'paragraph'"):
        drops(store, tmp_path, [{"text": "a"}], ["paragraphs"])
