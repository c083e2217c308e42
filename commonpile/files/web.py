"""Files on a web server: one address, or those that its index pages link to."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

import httpx
from lxml import etree

from commonpile.files.checksums import sha256_of
from commonpile.files.downloader import Downloader
from commonpile.files.failures import DownloadError, shown
from commonpile.files.patterns import Listed, fixed_part, may_hold, select

MAX_DEPTH = 16


def files(url: str, downloader: Downloader) -> list[Listed]:
    """The files at an address, a folder or a glob, each with a revision or a checksum."""
    parts = urlsplit(url)
    pattern = unquote(parts.path)
    fixed = fixed_part(pattern)
    if parts.query or (fixed and fixed == pattern.lstrip("/")):
        reply = downloader.head(url)
        if parts.query or not reply.url.path.endswith(f"{pattern}/"):
            file = Listed(pattern.rpartition("/")[2] or "index.html", url)
            return [_versioned(file, reply, downloader)]
    folder = urljoin(url, "/" + quote(f"{fixed}/".lstrip("/")))
    found = select(pattern, _walk(folder, pattern, downloader, MAX_DEPTH))
    return [_versioned(file, downloader.head(file.url), downloader) for file in found]


def _walk(folder: str, pattern: str, downloader: Downloader, depth: int) -> Iterator[Listed]:
    if depth == 0:
        raise DownloadError(f"{shown(folder)} is over {MAX_DEPTH} folders deep. Narrow the path.")
    page = etree.HTML(downloader.get(folder).text.encode(), etree.HTMLParser(encoding="utf-8"))
    hrefs = [] if page is None else page.xpath("//a/@href")
    above = unquote(folder)
    for link in sorted({urldefrag(urljoin(folder, href)).url for href in hrefs if "?" not in href}):
        if not unquote(link).startswith(above) or unquote(link) == above:
            continue
        name = unquote(urlsplit(link).path)
        if not link.endswith("/"):
            yield Listed(name, link)
        elif may_hold(pattern, name):
            yield from _walk(link, pattern, downloader, depth - 1)


def _versioned(file: Listed, reply: httpx.Response, downloader: Downloader) -> Listed:
    length = reply.headers.get("Content-Length")
    size = int(length) if length and "Content-Encoding" not in reply.headers else None
    if revision := reply.headers.get("ETag") or reply.headers.get("Last-Modified"):
        return file._replace(size=size, revision=revision)
    # The server does not say when the file changes, so only its content can.
    with tempfile.TemporaryDirectory() as folder:
        copy = downloader.download(file.url, Path(folder, "file" + Path(file.name).suffix))
        return file._replace(size=size, checksum=f"sha256:{sha256_of(copy)}")
