"""Opens a file that may be compressed, and stops reading one that expands like a bomb."""

import io
from pathlib import Path
from typing import Any

from xopen import xopen

from commonpile.documents import MAX_DOCUMENT_BYTES
from commonpile.errors import CommonpileError

MAX_EXPANSION = 200
"""Beyond one document's worth of bytes. Text compresses three to ten times."""
MAX_ARCHIVE_EXPANSION = 5000
"""A wiki's history repeats each page once for every revision."""


def open_bounded(path: Path, expansion: int = MAX_EXPANSION) -> io.BufferedReader:
    return io.BufferedReader(_Bounded(path, expansion), 1 << 16)


class _Bounded(io.RawIOBase):
    _stream: Any = None

    def __init__(self, path: Path, expansion: int) -> None:
        self._path, self._stream = path, xopen(path, "rb", threads=0)
        self._expansion = expansion
        self._room = MAX_DOCUMENT_BYTES + expansion * path.stat().st_size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._room -= count
        if self._room < 0:
            raise CommonpileError(
                f"{self._path} expands past the limit of {self._expansion} times its size. If it "
                "is what you expect, decompress it first."
            )
        return count

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
        super().close()
