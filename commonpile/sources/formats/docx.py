"""The text of Word documents."""

import io

from commonpile.sources.formats import tagged_text as tagged
from commonpile.sources.formats.archives import zip_members
from commonpile.sources.formats.expansion import Allowance
from commonpile.sources.formats.xml import parse_xml
from commonpile.sources.reader import UnreadableRecordError

FREE_BYTES = 100_000_000

_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_WORD = tagged.Vocabulary(
    blocks=(f"{_W}p", f"{_W}tbl"),
    dropped=(f"{_W}del", f"{_W}instrText", f"{_W}drawing", f"{_W}trPr", f"{_W}tblPrEx"),
    rewritten={
        f"{_W}tr": tagged.table_row,
        f"{_W}br": tagged.line_break,
        f"{_W}tab": lambda _: " ",
    },
)


def docx_to_text(content: bytes) -> str:
    allowance = Allowance(content, free=FREE_BYTES)
    for _, body in zip_members(io.BytesIO(content), "word/document.xml".__eq__, allowance):
        return _WORD.text_of(parse_xml(body.read()))
    raise UnreadableRecordError("not a Word document: it holds no word/document.xml")
