import json

import pytest

from commonpile.errors import CommonpileError
from commonpile.filters.metadata import Metadata
from tests.filters.batches import reasons


def dropped(stage, *metadata):
    return reasons(stage, *({"metadata": table and json.dumps(table)} for table in metadata))


def test_values_are_compared_as_strings():
    assert Metadata.version == 1
    tables = {"ns": 3}, {"ns": "3"}, {"ns": True}, {"ns": 30}, {"other": 3}, None
    assert (
        dropped(Metadata(key="ns", exclude=[3, True]), *tables)
        == ["ns is excluded"] * 3 + [None] * 3
    )
    assert (
        dropped(Metadata(key="ns", include=["3"]), *tables)
        == [None] * 2 + ["ns is not included"] * 4
    )


def test_dots_lead_into_tables_unless_they_are_part_of_a_key():
    stage = Metadata(key="dc.first language", include=["é"])
    assert dropped(stage, {"dc": {"first language": "é"}}, {"dc.first language": "é"}) == [None] * 2


@pytest.mark.parametrize("lists", [{}, {"include": ["a"], "exclude": ["b"]}])
def test_needs_exactly_one_list(lists):
    with pytest.raises(CommonpileError, match="either 'exclude' or 'include'"):
        Metadata.from_table({"key": "ns", **lists})
