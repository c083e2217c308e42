import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commonpile.filters.code import Code
from tests.filters.batches import batch_of, reasons

SOURCE = "def greeting(name):\n    return 'Hello ' + name\n"


def test_each_rule_has_its_reason_and_value():
    assert Code.version == 1
    texts = SOURCE * 40 + "é" * 1001, "word " * 21, "a = [[[[]]]]\n", "x = 1 2 3", "word\r\n" * 2
    outcome = Code().apply(batch_of(*texts))
    assert list(zip(outcome.reason, outcome.value, strict=True)) == [
        ("a line is too long", 1001),
        ("the mean line is too long", 105),
        ("too few letters and digits", 1 / 13),
        ("too few letters per token", 1 / 5),
        (None, 4),
    ]


def test_the_language_is_checked_where_it_is_stated():
    names = "python", "Cpp", "CSharp", None, "COBOL"
    files = [{"text": SOURCE, "metadata": json.dumps({"language": name})} for name in names]
    assert reasons(Code(), *files) == [None] * 4 + ["language not chosen"]
    assert reasons(Code(languages=["cobol"]), *files[3:]) == [None] * 2
    assert reasons(Code(languages=[]), *files) == [None] * 5


@given(st.text("aé字1_ \n+(€"))
def test_letters_per_token_equals_a_regex_count(text):
    expected = sum(map(str.isalpha, text)) / max(len(re.findall(r"\w+|[^\w\s]+", text)), 1)
    assert Code(min_alphanumeric=0).apply(batch_of(text)).value.item() == pytest.approx(expected)
