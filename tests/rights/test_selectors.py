import polars as pl
import pytest

from commonpile.rights.selectors import selector


def is_named(request, *authors):
    table = pl.DataFrame({"authors": [list(authors)]}, {"authors": pl.List(pl.String)})
    return table.select(selector("author", request, "notes")).item()


@pytest.mark.parametrize("request_", ["Author One", "one, author"])
@pytest.mark.parametrize(
    "credit",
    [
        *("Author One", "Author One; Author Two", "Author Two, Author One", "One, Author."),
        *("Author Two and Author One", "Author One & Author Two", "Author One (editor)"),
        *("One, Author, 1950-", "Two, Author; One, Author", "Author One <a@example.org>, Other"),
    ],
)
def test_an_author_is_found_in_a_list_and_surname_first(request_, credit):
    assert is_named(request_, "Somebody Else", credit)


@pytest.mark.parametrize(
    ("request_", "credit"),
    [
        *(("Author One", other) for other in ("Author Oneil", "Other Author One", "One Author")),
        ("Author One", "Author One-Two"),
        ("Author One", "Writer, One, Author"),
        ("author", "One, Author"),
        ("a.c", "abc"),
    ],
)
def test_a_part_of_a_name_is_somebody_else(request_, credit):
    assert not is_named(request_, credit)
    assert is_named(credit, credit)
