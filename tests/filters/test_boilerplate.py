import pytest
from hypothesis import given
from hypothesis import strategies as st

from commonpile.errors import CommonpileError
from commonpile.filters.boilerplate import Boilerplate
from tests.filters.batches import batch_of, reasons, rewrite


@pytest.mark.parametrize(
    ("options", "text", "expected"),
    [
        ({"lines": ["Share"]}, " Share \r\nShare this\nShare", "Share this\n"),
        ({"patterns": ["a|ab", "(?i)end"]}, "ab\nabc\n END\nA", "abc\nA"),
        ({"remove": [r"\[\[Page \w+\]\]"]}, "one [[Page S7]]two", "one two"),
        ({"min_line_words": 3}, "one two\n\none two three\n三个字", "\none two three\n三个字"),
        ({"page_numbers": True}, "12\n- 13 -\n[14]\nPage 2 of 9\n12 men\n3.", "12 men\n3."),
        ({"double_spaces": True}, "a  b   c\n    d", "a b c\n    d"),
    ],
)
def test_options(options, text, expected):
    assert Boilerplate.version == 1
    assert rewrite(Boilerplate(**options), text) == expected


def test_a_document_with_nothing_left_is_dropped():
    stage = Boilerplate(lines=["Share"])
    assert reasons(stage, "Share\n\n", "Kept", "") == ["no text left", None, "no text left"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "at least one of: lines, patterns"),
        ({"patterns": ["(a"]}, r"patterns.0: '\(a' is not a valid regular expression"),
        ({"remove": ["(?<=a)b"]}, "look-around"),
    ],
)
def test_recipe_errors(options, message):
    with pytest.raises(CommonpileError, match=message):
        Boilerplate.from_table(options)


@given(st.lists(st.text("aé \n", max_size=12), min_size=1))
def test_equals_a_loop_over_lines(texts):
    expected = [
        "".join(line for line in text.splitlines(keepends=True) if line.strip() != "é")
        for text in texts
    ]
    assert Boilerplate(lines=["é"]).apply(batch_of(*texts)).changes["text"].to_list() == expected
