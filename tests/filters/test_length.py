from commonpile.filters.length import Length
from tests.filters.batches import batch_of, reasons


def test_minimums_are_inclusive_and_the_value_is_the_one_that_failed():
    assert Length.version == 1
    words = "word " * 20
    outcome = Length().apply(batch_of("", words, words + " ", words + "é", "字" * 101))
    assert list(zip(outcome.reason, outcome.value, strict=True)) == [
        ("too few characters", 0),
        ("too few characters", 100),
        ("too few words", 20),
        (None, 101),
        (None, 101),
    ]


def test_zero_turns_a_rule_off():
    assert reasons(Length(min_chars=3, min_words=0), "   ", "é字") == [None, "too few characters"]
