"""Lists the files at a local path: a file, a folder or a glob."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from commonpile.errors import CommonpileError


def files_at(location: str) -> dict[str, Path]:
    """Files by name, sorted. Names start at the path's last fixed part, which readers may need."""
    path = Path(os.path.normpath(Path(location).absolute()))
    if path.exists():
        base, matches = path.parent, [path]
    else:
        fixed = next(parent for parent in path.parents if not glob.has_magic(str(parent)))
        base, matches = fixed.parent, list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    prefix = len(str(base).rstrip(os.sep)) + 1
    files = {str(file)[prefix:]: file for match in matches for file in _visible_files(match)}
    if not files:
        problem = "holds no files" if matches else "matches nothing"
        raise CommonpileError(f"{location} {problem}. Check the path, and put the dumps there.")
    return {name.replace(os.sep, "/"): file for name, file in sorted(files.items())}


def _visible_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=_fail, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        yield from (Path(folder, name) for name in names if not name.startswith("."))


def _fail(error: OSError) -> None:
    raise CommonpileError(f"Cannot list {error.filename}: {error.strerror}.")
