"""Whole web pages: their main text, by trafilatura, and what they say of themselves."""

from typing import TYPE_CHECKING

from commonpile.sources.reader import UnreadableRecordError

if TYPE_CHECKING:
    from lxml.html import HtmlElement

MAX_PAGE_BYTES = 20_000_000


def parse_page(html: bytes | str) -> "HtmlElement":
    """The page's tree, without comments."""
    from trafilatura import load_html

    if len(html) > MAX_PAGE_BYTES:
        raise UnreadableRecordError(f"the page is over the limit of {MAX_PAGE_BYTES // 10**6} MB")
    page = load_html(html)
    if page is None:
        raise UnreadableRecordError("not an HTML page")
    return page


def main_text(page: "HtmlElement") -> str:
    """The page without its menus and readers' comments. Empty if it has no text."""
    from trafilatura import extract

    return extract(page, fast=True, include_comments=False) or ""
