"""The notice by which a file puts itself under a licence that is not open.

Such a file carries a licence, so no grant covers it. "All rights reserved" is not such a notice:
owners write it on what they then grant, and BSD notices begin with it.
"""

import re
from contextlib import suppress

from commonpile.rights.parsing import to_spdx
from commonpile.rights.policy import is_open
from commonpile.sources.formats.license_statements import own_license
from commonpile.sources.formats.web_page import laid_out, parse_page
from commonpile.sources.reader import UnreadableRecordError

END_CHARS = 5_000
"""A work's own notice stands at its start or end. Those in between are mostly quoted."""
HEADER_CHARS = 1_000
"""Further down, a line such as `License: GPL` is more often part of an example."""

_WORDS = ("licen", "gpl", "commons", "attribution", "cc by", "cc-by", "ccby")
_COMMENT_MARK = re.compile(r'^[ \t]*(?:(?:[#*;%!"]+|//+|/\*+|\.\.|<!--|--)[ \t]*)?', re.MULTILINE)
_MARKUP = re.compile(r"[*`\[]|\](?=\()")
_TAG = re.compile(r"^SPDX-License-Identifier: *([\w.+() -]+?) *(?:/|-->)?$", re.MULTILINE)
_NAME = (
    r"(?P<name>(?:gnu )?(?:(?:lesser|library|affero) )?general public licen[cs]e"
    r"|(?:gnu )?[al]?gpl(?:[- ]?v?\d(?:\.\d)?)?(?![a-z])|mozilla public licen[cs]e)"
)
_FIELD = re.compile(rf"^(?:licen[cs]e|copying) *: *{_NAME}(?!.*\bor (?!later|any))", re.MULTILINE)
# "Licensed under" needs the file for its subject, or none: manuals say it of other programs.
_NOTICE = re.compile(
    r"(?:\b(?:you (?:can|may) redistribute|permission is granted to)"
    r"|(?:\bthis (?:\w+ ){1,3}(?:is|are) (?:\w+ )?|^|\. )"
    r"(?:licen[cs]ed|released|distributed|published|available|subject)(?= under| to))"
    r"\b(?:[^.]|\.(?! )){0,100}?\b(?:under|to) (?:the terms (?:and conditions )?of )?(?:either:? )?"
    rf"(?:version \d(?:\.\d)? of )?(?:the )?{_NAME}"
)


def closed_license(text: str) -> tuple[str | None, str | None]:
    """A document's `license` and `evidence`, or neither if it has no such notice."""
    ends = text if len(text) <= 2 * END_CHARS else f"{text[:END_CHARS]}.\n\n{text[-END_CHARS:]}"
    if not _may_name_a_license(ends):
        return None, None
    plain = _MARKUP.sub("", _COMMENT_MARK.sub("", ends))
    lower = plain.lower()
    if tag := _TAG.search(plain):
        found = tag[1], tag[0]
    elif notice := _FIELD.search(lower, 0, HEADER_CHARS) or _NOTICE.search(" ".join(lower.split())):
        found = to_spdx(notice["name"]) or notice["name"], notice[0].lstrip(". ")
    else:
        found = own_license(plain) or ("", "")
    license, statement = found
    return (license, f"the text: {statement}") if license and not is_open(license) else (None, None)


def closed_license_of_page(html: bytes) -> tuple[str | None, str | None]:
    """From the whole page, as its main text lacks the footer."""
    with suppress(UnreadableRecordError):  # nested too deeply to lay out
        if _may_name_a_license(html.decode("latin-1")):
            return closed_license(laid_out([parse_page(html)]))
    return None, None


def _may_name_a_license(text: str) -> bool:
    """Far quicker than the patterns, and false for most texts."""
    lower = text.lower()
    return any(word in lower for word in _WORDS)
