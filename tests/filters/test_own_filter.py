import re
import tomllib
from pathlib import Path

from commonpile.filters.registry import chain_of
from commonpile.recipe.loading import recipe_from_table
from tests.filters.batches import reasons

GUIDE = Path(__file__).parents[2] / "docs" / "filters.md"


def test_the_documented_filter_plugs_in_by_import_path(tmp_path, monkeypatch):
    section = GUIDE.read_text().partition("## Your own filter")[2]
    module, settings = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    (tmp_path / "house_style.py").write_text(module)
    monkeypatch.syspath_prepend(tmp_path)
    source = {"path": "reports", **tomllib.loads(settings)}
    chain = chain_of(recipe_from_table({"sources": {"reports": source}}, tmp_path), "reports")
    assert reasons(chain["shouting"].filter, "STOP that", "Stop", "") == [
        "mostly capitals",
        None,
        None,
    ]
