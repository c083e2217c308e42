"""Members of 7z, tar and zip archives as streams. Nothing is unpacked onto the disk."""

import io
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import indexed_bzip2

from commonpile.sources.formats.expansion import MAX_ARCHIVE_EXPANSION, open_bounded

_COMPRESSION = re.compile(r"\.(gz|bz2|xz|zst)$", re.IGNORECASE)
_ARCHIVE = re.compile(r"\.(7z|zip|tgz|tar(\.(gz|bz2|xz|zst))?)$", re.IGNORECASE)


def is_archive(name: str) -> bool:
    return _ARCHIVE.search(name) is not None


def without_compression(name: str) -> str:
    """`Posts.xml.gz` gives `Posts.xml`."""
    return _COMPRESSION.sub("", name)


def members(
    path: Path, wanted: Callable[[str], object] = bool, name: str | None = None, cores: int = 1
) -> Iterator[tuple[str, IO[bytes]]]:
    """The wanted regular files, in stored order. Each stream lasts until the next is taken.

    The format follows from `name`, by default the path's own. A file that is no archive is its
    own only member, decompressed. Member names are untrusted: never use one as a path.
    """
    name = name or path.name

    def accept(member: str) -> bool:
        hidden = "__MACOSX/" in member or member.rpartition("/")[2].startswith("._")
        return not hidden and bool(wanted(member))

    if name.lower().endswith(".7z"):
        from commonpile.sources.formats.seven_zip import seven_zip_members
        from commonpile.sources.formats.seven_zip_bzip2 import bzip2_members, is_bzip2

        if is_bzip2(path):
            yield from bzip2_members(path, accept, cores)
        else:
            yield from seven_zip_members(path, accept)
    elif name.lower().endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            for entry in archive.infolist():
                if not entry.is_dir() and accept(entry.filename):
                    with archive.open(entry) as stream:
                        yield entry.filename, stream
    elif is_archive(name):
        with _decompressed(path, cores) as stream:
            yield from tar_members(stream, accept)
    elif accept(only := without_compression(name.rpartition("/")[2])):
        with _decompressed(path, cores) as stream:
            yield only, stream


def _decompressed(path: Path, cores: int) -> IO[bytes]:
    if path.suffix == ".bz2":  # the standard library's decoder would be slower than any parser
        return indexed_bzip2.open(str(path), parallelization=cores)
    return open_bounded(path, MAX_ARCHIVE_EXPANSION)


def tar_members(
    stream: IO[bytes], wanted: Callable[[str], object] = bool
) -> Iterator[tuple[str, IO[bytes]]]:
    """As `members`, for a tar archive that is already open and decompressed."""
    with tarfile.open(fileobj=stream, mode="r|") as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or memory grows with the archive
            if entry.isfile() and wanted(entry.name) and (member := archive.extractfile(entry)):
                yield entry.name, member
        # tarfile takes a cut between members for the end, which is really two empty blocks.
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("the tar archive is cut short or damaged")
    while stream.read(io.DEFAULT_BUFFER_SIZE):  # the compression's checksum comes last
        pass
