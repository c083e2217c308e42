"""Untrusted XML with lxml: no entity is expanded, and no file or address is opened."""

from collections.abc import Iterator
from typing import IO

from lxml import etree

Element = etree._Element
_SAFE = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "huge_tree": True,
    "remove_comments": True,
    "remove_pis": True,
}


def parse_xml(content: bytes) -> Element:
    """The root of a document that fits in memory."""
    return etree.fromstring(content, etree.XMLParser(**_SAFE))


def elements(stream: IO[bytes], *names: str) -> Iterator[Element]:
    """Each element with one of these names, in any namespace, as it ends.

    An element is emptied and its earlier siblings are dropped when the next is taken, so memory
    stays bounded. Its ancestors, with their attributes, are still there.
    """
    parser = etree.XMLPullParser(tag=[f"{{*}}{name}" for name in names], **_SAFE)
    while True:
        if chunk := stream.read(1 << 16):
            parser.feed(chunk)
        else:
            parser.close()
        for _, element in parser.read_events():
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]
        if not chunk:
            return


def local_name(element: Element) -> str:
    """The tag without its namespace; empty for an entity reference."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
