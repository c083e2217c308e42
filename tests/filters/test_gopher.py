from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from commonpile.filters.gopher import MAX_REPEATED, Gopher, measure
from tests.filters.batches import batch_of, reasons


def prose(line, count=20, gap="\n"):
    return gap.join(line.format(n=n) for n in range(count))


CASES = {
    None: prose("the word{n} and other{n}", gap="\n\n \n"),
    "too few words": "",
    "words are too short": prose("a b c{n}"),
    "words are too long": prose("extraordinarily{n} " * 3),
    "too many hashes or ellipses": prose("the word{n} #tag{n}"),
    "too many bullet lines": prose(" • the word{n} and other{n}"),
    "too many lines end in an ellipsis": prose("word " * 11 + "end…\r", 10) + "...",
    "too few words with a letter": prose("the word{n} 12345"),
    "too few stop words": prose("one word{n} other{n}") + " the",
    "repeated lines": prose("the word{n} and other{n}\nMenu"),
    "text in one 2-gram": prose("the same word{n}"),
}


def test_each_rule_has_its_reason():
    assert Gopher.version == 2
    assert reasons(Gopher(), *CASES.values()) == list(CASES)
    assert reasons(Gopher(max_words=79), CASES[None]) == ["too many words"]


@pytest.mark.parametrize("gap", ["\n\n", "\r\n\r\n", "\n \n", "\n\u200b\n", "\n\n\ufeff\n\n"])
def test_blank_lines_are_no_repetition(gap):
    assert reasons(Gopher(), prose("the word{n} and other{n}", gap=gap)) == [None]


def test_each_half_can_be_turned_off():
    texts = CASES["too few stop words"], CASES["repeated lines"]
    assert reasons(Gopher(quality=False), *texts) == [None, "repeated lines"]
    assert reasons(Gopher(repetition=False), *texts) == ["too few stop words", None]


def repetition_by_counting(text):
    words = text.split()
    total = len("".join(words))
    for separator in "\n", "\n\n":
        parts = [tuple(part.split()) for part in text.replace(" \n", "\n").split(separator)]
        parts = [part for part in parts if part]
        repeated = [part for part in parts if parts.count(part) > 1]
        yield len(repeated) / len(parts)
        yield sum(len("".join(part)) for part in repeated) / total
    for size in range(2, 11):
        grams = [tuple(words[at : at + size]) for at in range(len(words) - size + 1)]
        counts = {gram: count for gram, count in Counter(grams).items() if count > 1}
        if size <= 4:
            count, chars = max([(0, 0), *((counts[gram], len("".join(gram))) for gram in counts)])
            yield count * chars / total
        else:
            inside = {
                at + n for at, gram in enumerate(grams) if gram in counts for n in range(size)
            }
            yield sum(len(words[at]) for at in inside) / total


PIECES = ["a ", "bé ", "a bé a c c ", "a bé a c c ", "\n", "\n\n"]
texts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join).filter(str.strip)


@given(st.lists(texts, min_size=1, max_size=3))
def test_repetition_equals_plain_counting(documents):
    found = measure(batch_of(*documents)["text"]).select(*MAX_REPEATED).rows()
    assert found == [pytest.approx(tuple(repetition_by_counting(text))) for text in documents]
