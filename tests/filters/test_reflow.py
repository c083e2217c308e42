import gzip
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from commonpile.filters.reflow import Reflow
from tests.filters.batches import batch_of, reasons, rewrite

PAGE = """
THE TIDES

The water rises twice in a day, and the pro- \r
 cess was self-
evident to every sailor of the old Anglo-
Saxon coast, who watched it from the long

12 A BOOK OF THE SEA.

stone wall of the harbour until it was quite
dark.



High water 6.10
  Low water 12.25

A couplet has no more than these two lines,
And so it keeps the break that it was given.
"""


def test_rejoins_paragraphs_and_leaves_short_lines():
    assert Reflow.version == 1
    assert rewrite(Reflow(), PAGE) == (
        "THE TIDES\n\n"
        "The water rises twice in a day, and the process was self-evident to every sailor of the "
        "old Anglo-Saxon coast, who watched it from the long stone wall of the harbour until it "
        "was quite dark.\n\n"
        "High water 6.10\n  Low water 12.25\n\n"
        "A couplet has no more than these two lines,\nAnd so it keeps the break that it was given."
    )


def test_a_stamp_goes_but_headings_speakers_and_captions_stay():
    page = (
        "CHAPTER {n}\n\nQUESTION {n}\n\nFIRST SAILOR.\n\n"
        "The sentence goes on to the foot of the page and\n\n"
        "Scanned by the library\n\n{n}\n\nthen it goes on past a figure that stands in\n\n"
        "Fig. {n}\n\nthe middle of it, and comes to its end at last.\n\n"
    )
    book = "".join(page.format(n=n) for n in range(4))
    result = rewrite(Reflow(), book)
    assert "Scanned" not in result
    assert [result.count(kept) for kept in ("QUESTION", "SAILOR", "Fig.", "page and\nthen")] == [
        4
    ] * 4
    assert rewrite(Reflow(headers=False), book).count("Scanned") == 4


def test_blank_documents_are_dropped():
    assert reasons(Reflow(), "", " \n") == ["no text left"] * 2
    assert reasons(Reflow(), "", "Kept", "") == ["no text left", None, "no text left"]


LINES = [
    "",
    "",
    "short",
    "split-",
    "7 A TITLE",
    "Stamp here",
    "Ends here. " * 3,
    "runs on " * 5 + "é",
]
documents = st.lists(
    st.lists(st.sampled_from(LINES), max_size=25).map("\n".join), min_size=1, max_size=4
)


@given(documents)
@settings(max_examples=40)
def test_a_document_does_not_depend_on_its_batch_and_keeps_its_letters(texts):
    together = Reflow().apply(batch_of(*texts)).changes["text"].to_list()
    assert together == [rewrite(Reflow(), text) for text in texts]
    kept = rewrite(Reflow(headers=False), texts[0])
    assert re.sub(r"[\s-]", "", kept) == re.sub(r"[\s-]", "", texts[0])


def test_a_scanned_book(samples):
    scan = samples / "pre_1929_books" / "lesmisrables01unkngoog_djvu.txt.gz"
    before = gzip.decompress(scan.read_bytes()).decode(errors="replace")
    after = rewrite(Reflow(), before)
    assert after.count("by Google") < 0.02 * before.count("by Google")
    assert after.count("LES MISERABLES") < 0.1 * before.count("LES MISERABLES")
    assert "meditation, study, and contemplation. I was sixty" in after
