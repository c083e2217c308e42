"""Follows docs/adding-a-source.md, with the page's own code."""

import json
import re
import tomllib
from pathlib import Path

from tests.pipeline import build_graph, command, ledger_rows, prose

PAGE = Path(__file__).parents[2] / "docs" / "adding-a-source.md"


def test_another_package_adds_a_reader_by_an_entry_point(tmp_path, monkeypatch, store):
    code, project, recipe = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    [(group, entries)] = tomllib.loads(project)["project"]["entry-points"].items()
    files = {
        "my_package/minutes.py": code,
        "my_package-1.dist-info/METADATA": "Name: my-package\nVersion: 1\n",
        "my_package-1.dist-info/entry_points.txt": f"[{group}]\nminutes = {entries['minutes']}\n",
        "dumps/council/april.minutes": f"CC BY 4.0\n{prose(1)}",
        "dumps/council/june.minutes": "CC BY 4.0",
        "dumps/council/may.minutes": f"All rights reserved\n{prose(2)}",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)

    lines = command("extract", "minutes", "dumps").splitlines()
    assert [json.loads(line)["reason"] for line in lines] == [
        None,
        "it has only one line",
        "licence not open: LicenseRef-Proprietary",
    ]
    build_graph(store, tomllib.loads(recipe))
    april = ledger_rows(store)["council", "april"]
    assert (april["url"], april["reason"]) == ("https://example.org/council/april", None)
