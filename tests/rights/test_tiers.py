from tests.pipeline import build_graph, ledger_rows, prose, write_documents


def test_the_ledger_and_the_gate_count_tiers(store, tmp_path):
    path = write_documents(tmp_path / "a.jsonl", [{"id": "a", "text": prose(1)}])
    sources = {"a": {"path": str(path), "filters": [], "tier": 3}}
    build_graph(store, {"sources": sources, "licenses": {"tiers": [1, 3]}})
    assert store.manifest("a/licensed").summary["tiers"] == {"3": 1}
    assert ledger_rows(store)["a", "a"]["tier"] == "3"
