import polars as pl
import pytest

from commonpile.rights.selectors import first_naming


def is_named(request, *authors):
    table = pl.DataFrame({"authors": [list(authors)]}, {"authors": pl.List(pl.String)})
    return table.select(first_naming([("author", request)], "notes")).item() == 0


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


def test_of_many_requests_each_row_gets_the_first_that_names_it():
    requests = [
        ("author", "Ann Other"),
        ("url", "example.org/a#second"),
        ("url", "https://www.example.org/a/"),
        ("domain", "docs.example.net"),
        ("domain", "*.example.net"),
        ("id", "notes:7"),
        ("author", "ann@example.org"),
        ("url", "https://例え.テスト/頁"),
    ]
    rows = [
        ("1", "http://example.org/a#first", None, 2),
        ("2", "http://example.org/a#second", [], 1),
        ("3", "http://example.org/a", ["Other, Ann"], 0),
        ("4", "https://old.DOCS.example.net:8080/", [None], 3),
        ("7", "https://example.net", ["Ann Otherwise"], 4),
        ("7", "https://notexample.net/example.net/", None, 5),
        ("8", None, ["A. N. <Ann@Example.org>"], 6),
        ("9", "例え.テスト/%E9%A0%81", None, 7),
        ("10", "https://example.net.example.org/ab", ["Ann"], None),
    ]
    table = pl.DataFrame(rows, ["id", "url", "authors", "expected"], orient="row")
    found = table.select(first_naming(requests, "notes")).to_series()
    assert found.to_list() == table["expected"].to_list()
    assert table.clear().select(first_naming(requests, "notes")).is_empty()
