from commonpile.filters.c4 import C4
from tests.filters.batches import reasons

PAGES = "Enable JavaScript.", "Lorem Ipsum dolor", "f() { }", "A script about Java."


def test_each_mark_has_its_reason():
    assert C4.version == 1
    expected = ["mentions javascript", "has lorem ipsum", "has a curly bracket", None]
    assert reasons(C4(), *PAGES) == expected


def test_rules_can_be_turned_off():
    stage = C4(javascript=False, lorem_ipsum=False, curly_bracket=False)
    assert reasons(stage, *PAGES) == [None] * 4
