"""7z members as streams. py7zr only pushes bytes, so a thread pushes them into a short queue."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import IO, Any

import py7zr
from py7zr.io import NullIO, Py7zIO, WriterFactory

CHUNK_BYTES = 1 << 20


class _AbandonedError(Exception):
    """Unwinds py7zr when nobody reads on."""


class _Pipe(WriterFactory, NullIO):
    """Carries each member's name and then its chunks; at last None, or the error."""

    def __init__(self) -> None:
        self.queue: Queue[str | bytes | Exception | None] = Queue(16)
        self.abandoned = False

    def create(self, filename: str) -> Py7zIO:
        if self.abandoned:
            raise _AbandonedError
        self.queue.put(filename)
        return self

    def write(self, data: bytes | bytearray) -> int:
        for start in range(0, len(data), CHUNK_BYTES):
            if self.abandoned:
                raise _AbandonedError
            self.queue.put(bytes(data[start : start + CHUNK_BYTES]))
        return len(data)

    def fill(self, path: Path, wanted: Callable[[str], bool]) -> None:
        try:
            # Given an open file, py7zr keeps to one thread and to the stored order.
            with path.open("rb") as file, py7zr.SevenZipFile(file) as archive:
                names = [entry.filename for entry in archive.list() if entry.is_file]
                if targets := list(filter(wanted, names)):
                    archive.extract(targets=targets, factory=self)
            self.queue.put(None)
        except Exception as error:
            self.queue.put(error)


class _Member(io.RawIOBase):
    def __init__(self, pipe: _Pipe) -> None:
        self._pipe = pipe
        self._chunk = memoryview(b"")
        self._ended = False
        self._following: str | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._chunk and not self._ended:
            self._take()
        count = min(len(buffer), len(self._chunk))
        buffer[:count], self._chunk = self._chunk[:count], self._chunk[count:]
        return count

    def skip(self) -> str | None:
        """Drops what is unread, and gives the next member's name."""
        while not self._ended:
            self._take()
        return self._following

    def _take(self) -> None:
        item = self._pipe.queue.get()
        if isinstance(item, bytes):
            self._chunk = memoryview(item)
        elif isinstance(item, Exception):
            self._pipe.queue.put(item)  # it stays the answer to any further read
            raise item
        else:
            self._ended, self._following = True, item


def seven_zip_members(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, IO[bytes]]]:
    pipe = _Pipe()
    thread = Thread(target=pipe.fill, args=(path, wanted), daemon=True)
    thread.start()
    try:
        member = _Member(pipe)
        while (name := member.skip()) is not None:
            member = _Member(pipe)
            yield name, io.BufferedReader(member)
    finally:
        pipe.abandoned = True
        with suppress(Empty):
            while True:  # makes room for the thread's last words
                pipe.queue.get_nowait()
