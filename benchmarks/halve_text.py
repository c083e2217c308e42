"""Packs real text files into two halves: one to tune rules on, and one to measure them on.

    python benchmarks/halve_text.py OUT FOLDER...

Each entry of a FOLDER, such as a package, goes to OUT/tuned or OUT/untuned by a hash of its name.
It gives about 500 kB at most, so that no project outweighs the others. Commit none of it.
"""

import argparse
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xopen import xopen

ENTRY_BYTES, FILE_BYTES = 500_000, 200_000
NOT_PROSE_OR_CODE = re.compile(
    r"\.(pyc|nb[ic]|so|a|png|jpg|gif|pdf|svg|woff2?|min\.js|map)\b|RECORD"
)


def texts(entry: Path) -> Iterator[str]:
    files = sorted(entry.rglob("*"), key=lambda path: zlib.crc32(bytes(path.relative_to(entry))))
    size = 0
    for path in files or [entry]:
        if size < ENTRY_BYTES and path.is_file() and not NOT_PROSE_OR_CODE.search(path.name):
            content = b"\0"
            with suppress(OSError), xopen(path, "rb", threads=0) as file:
                content = file.read(FILE_BYTES)
            if b"\0" not in content:
                size += len(content)
                yield content.decode(errors="ignore")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    arguments = parser.parse_args()

    halves: tuple[dict[str, None], ...] = ({}, {})
    for entry in (entry for folder in arguments.folders for entry in sorted(folder.iterdir())):
        project = re.split(r"[-.]", entry.name.lower())[0]
        for text in texts(entry):
            if not any(text in half for half in halves):
                halves[zlib.crc32(project.encode()) % 2][text] = None
    for name, half in zip(("tuned", "untuned"), halves, strict=True):
        (arguments.out / name).mkdir(parents=True, exist_ok=True)
        with (arguments.out / name / "texts.jsonl").open("w") as file:
            file.writelines(json.dumps({"text": text}) + "\n" for text in half)


if __name__ == "__main__":
    main()
