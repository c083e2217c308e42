"""The OCR text of scanned books, without what the scanner added to it."""

import re

from commonpile.sources.formats.plain_text import decode_text

_NOTICE_CHARS = 5000
_GOOGLE_NOTICE = re.compile(r"This +is +a +digital +copy +of +a +book +that +was +preserved")
_GOOGLE_NOTICE_END = re.compile(r"books *\. *[gq]oo[gq]le *\. *com.*")
# OCR reads Google's page stamp in many ways, so any short ending will do.
_STAMP = re.compile(
    r"(?:D[il1]g[il1]t[il1]zed|Hosted) +[bt]\w\b.{0,32}|.{0,14}(?:[jJ]OOQ|G *oo[gq]le).{0,5}"
)
_BLANK_LINES = re.compile(r"\n\n\n+")


def ocr_to_text(content: bytes, title: str | None = None) -> str:
    """Lines stay as they were printed: the `reflow` filter joins them."""
    text = decode_text(content).replace("\f", "\n\n")
    if _GOOGLE_NOTICE.search(text, 0, _NOTICE_CHARS) and (
        end := _GOOGLE_NOTICE_END.search(text, 0, _NOTICE_CHARS)
    ):
        text = text[end.end() :]
    lines = [line for line in map(str.strip, text.split("\n")) if not _is_stamp(line)]
    body = _BLANK_LINES.sub("\n\n", "\n".join(lines)).strip()
    return f"{title}\n\n{body}" if title and body else body


def _is_stamp(line: str) -> bool:
    return 5 < len(line) < 46 and _STAMP.fullmatch(line) is not None
