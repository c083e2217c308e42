"""Checksums of local files, remembered so that an unchanged file is not read again."""

import hashlib
from pathlib import Path

from commonpile.digests import digest
from commonpile.files.atomic import replacing
from commonpile.files.cache import cache_folder


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_of(path: Path) -> str:
    """Changes whenever the content may have. The change time catches a restored mtime."""
    stat = path.stat()
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def remembered_sha256_of(path: Path) -> str:
    memo = cache_folder("checksums") / digest(str(path.resolve()), stamp_of(path))
    if not memo.exists():
        with replacing(memo) as partial:
            partial.write_text(sha256_of(path))
    return memo.read_text()
