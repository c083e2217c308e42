"""Brings the rows of the Common Pile's released sets into line with what the readers give."""

from collections.abc import Iterable

import polars as pl

from commonpile.documents import Document
from commonpile.sources.formats.handles import ADDRESS
from commonpile.sources.formats.page_files import PageReader
from commonpile.sources.formats.web_page import fragment_text
from commonpile.sources.reader import Record
from commonpile.sources.rows import parse_each
from commonpile.text.hashing import digests

# Their scripts give one id to several formats, revisions, languages or editions of a work.
_SHARED_IDS = {
    "cccc",
    "data_provenance_initiative",
    "regulations",
    "uk_hansard",
    "uspto",
    "wikiteam",
}


def mended(rows: pl.DataFrame, source: str, filtered: bool) -> pl.DataFrame:
    for columns in (_provenance(source), _id(rows, source)):
        rows = rows.with_columns(**columns)
    rows = rows.with_columns(_authors(source))
    return _with_pages_as_text(rows) if source == "stackv2" and not filtered else rows


def _metadata(key: str) -> pl.Expr:
    return pl.col("metadata").str.json_path_match(f"$.{key}")


def _provenance(source: str) -> dict[str, pl.Expr]:
    match source:
        case "wikimedia":  # the set names hosts that are not the wikis'
            return {"url": pl.col("url").str.replace(r"//(wik\w+)\.com/", "//en.$1.org/")}
        case "stackv2":
            owner = _metadata("repo_name").str.extract("^([^/]+)")
            return {"authors": pl.concat_list(owner)}
    return {}


def _id(rows: pl.DataFrame, source: str) -> dict[str, pl.Expr]:
    """Ids that are unique only within a site are qualified, as the source's own reader does."""
    id, host = pl.col("id"), pl.col("url").str.extract("//([^/]+)")
    if source in _SHARED_IDS:
        site = _metadata("wiki") + "/" if source == "wikiteam" else pl.lit("")
        unique = (
            site.fill_null("")
            + id
            + "~"
            + pl.lit(digests(rows["text"]).bin.encode("hex").str.head(8))
        )
    elif source == "stackexchange":
        unique = host + "/" + id
    elif source == "wikimedia":
        unique = host + "/" + id.str.replace(r"^\d+-", "")
    elif source == "news":  # numbered from 0 for each outlet
        unique = pl.col("url")
    else:
        return {}
    return {"id": pl.when(pl.col("error").is_null()).then(pl.coalesce(unique, id))}


def _authors(source: str) -> pl.Expr:
    authors, name = pl.col("authors"), pl.element()
    if source.startswith("arxiv_"):
        from commonpile.sources.formats.arxiv_metadata import author_names

        authors = authors.list.join(",").map_elements(author_names, pl.List(pl.String))
    elif source == "doab":
        authors = authors.list.join("||").str.split("||")
    elif source in ("wikimedia", "wikiteam"):  # each is a name and a user number
        authors = authors.list.eval(name.str.replace(r" \d+$", ""))
    return authors.list.eval(name.filter((name != "") & ~name.str.contains(ADDRESS)))


def _with_pages_as_text(rows: pl.DataFrame) -> pl.DataFrame:
    is_page = (_metadata("language") == "HTML") & pl.col("error").is_null()
    at = rows.select(is_page).to_series().arg_true()
    places = rows[at].select("file", "position", "text").iter_rows()
    records = [Record(file, position, len(html), html) for file, position, html in places]
    pages = parse_each(_Pages(), records).select("text", "error")
    return rows.with_columns(rows[column.name].clone().scatter(at, column) for column in pages)


class _Pages(PageReader):
    """Gives each page the quarantine and the time limit that a reader's records have."""

    def parse(self, record: Record) -> Iterable[Document]:
        return [Document(None, fragment_text(record.payload))]
