"""The text of Word documents."""

import io
import zipfile

from commonpile.documents import MAX_DOCUMENT_BYTES
from commonpile.sources.formats import tagged_text as tagged
from commonpile.sources.formats.xml import parse_xml
from commonpile.sources.reader import UnreadableRecordError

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
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        body = archive.getinfo("word/document.xml")
        if body.file_size > MAX_DOCUMENT_BYTES:
            raise UnreadableRecordError(f"it is over the limit of {MAX_DOCUMENT_BYTES // 10**6} MB")
        return _WORD.text_of(parse_xml(archive.read(body)))
