"""Lists a source's dumps and their checksums."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.errors import CommonpileError
from commonpile.files.checksums import sha256_of, stamp_of
from commonpile.recipe.sources import SourceSettings
from commonpile.sources.disk_space import require_room
from commonpile.sources.local_files import files_at, require_readable
from commonpile.sources.reader import Dump, Reader, RemoteFile
from commonpile.store.manifest import Result
from commonpile.store.store import Store

DumpFile = Path | RemoteFile
HASHED_TOGETHER_BYTES = 8_000_000


@dataclass(frozen=True)
class Listing:
    dumps: list[Dump]
    files: dict[str, DumpFile]
    """Only those that the dumps use."""
    ignored: list[str]

    def stamps(self) -> dict[str, str]:
        """For each file, something that changes with its content and costs no reading."""
        return {
            name: stamp_of(file)
            if isinstance(file, Path)
            else digest(file.size, file.checksum, file.revision or file.url)
            for name, file in self.files.items()
        }


@dataclass(frozen=True)
class Source:
    name: str
    settings: SourceSettings
    reader: Reader

    def listing(self, store: Store, *, as_last_seen: bool = False) -> Listing:
        files = self.files(store, as_last_seen=as_last_seen)
        dumps = list(self.reader.dumps(sorted(files)))
        if not dumps:
            raise CommonpileError(
                f"Source {self.name} has nothing to read in {self.settings.path or 'upstream'}: "
                f"expected {self.reader.expects}."
            )
        used = {name for dump in dumps for name in dump.files}
        require_readable({n: file for n, file in files.items() if isinstance(file, Path)}, used)
        return Listing(
            dumps, {name: files[name] for name in sorted(used)}, sorted(files.keys() - used)
        )

    def observe(self, store: Store) -> dict[str, str]:
        return self.listing(store).stamps()

    @property
    def is_remote(self) -> bool:
        path = self.settings.path
        return path.is_remote if path else self.settings.origin is not None

    def files(self, store: Store, *, as_last_seen: bool = False) -> Mapping[str, DumpFile]:
        if self.is_remote:
            from commonpile.sources.remote_files import list_remote

            remote = list_remote(store, self.name, self.settings, self.reader, as_last_seen)
            return {file.name: file for file in remote}
        if self.settings.path:
            return files_at(self.settings.path)
        if (installed := self.reader.installed_files()) is not None:
            return installed
        raise CommonpileError(
            f"Source {self.name} has no dumps. Give [sources.{self.name}] a `path`, or an "
            '`origin` of "upstream", "hub" or "hub-filtered".'
        )


def local_dump(store: Store, source: str, file: DumpFile) -> Path | None:
    """The file on this machine. None for a page that is gone or may not be crawled."""
    if isinstance(file, Path):
        return file
    from commonpile.sources.remote_files import fetch

    return fetch(file, store.local_folder(f"dumps/{source}"))


def checksums(build: Build, source: str, listing: Listing) -> dict[str, tuple[str, int]]:
    """Each available file's SHA-256 and size. Only files with a new stamp are read."""
    memo_name, stamps = f"checksums/{source}.json", listing.stamps()
    memo = build.store.read_json(memo_name) or {}
    memo = {name: memo[name] for name in stamps if name in memo and memo[name][0] == stamps[name]}
    groups: list[dict[str, DumpFile]] = []
    room = 0
    for name, file in listing.files.items():
        if name not in memo:
            if room <= 0:
                groups.append({})
                room = HASHED_TOGETHER_BYTES
            groups[-1][name] = file
            room -= file.stat().st_size if isinstance(file, Path) else room
    _require_room_for_downloads(build.store, source, [f for g in groups for f in g.values()])
    for measured in build.engine.map(partial(_measure, build.store, source), groups, source):
        memo |= {name: [stamps[name], *found] for name, found in measured.items()}
    if groups:
        build.store.write_json(memo_name, memo)
    return {name: (memo[name][1], memo[name][2]) for name in stamps if name in memo}


def _require_room_for_downloads(store: Store, source: str, files: Sequence[DumpFile]) -> None:
    if size := sum(file.size or 0 for file in files if isinstance(file, RemoteFile)):
        folder = store.local_folder(f"dumps/{source}")
        fetched = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
        require_room(folder, size - fetched, f"Downloading {source}")


def _measure(
    store: Store, source: str, files: Mapping[str, DumpFile]
) -> dict[str, tuple[str, int]]:
    measured = {}
    for name, file in files.items():
        if isinstance(file, RemoteFile) and file.size and (file.checksum or "")[:7] == "sha256:":
            measured[name] = (str(file.checksum)[7:], file.size)  # fetched only if it is read
        elif path := local_dump(store, source, file):
            measured[name] = (sha256_of(path), path.stat().st_size)
    return measured


def warn_of(names: Sequence[str], what: str) -> None:
    if names:
        logging.getLogger(__name__).warning("%d %s: %s", len(names), what, ", ".join(names[:5]))


def list_dumps(build: Build, source: Source) -> Result:
    listing = source.listing(build.store, as_last_seen=True)
    files = checksums(build, source.name, listing)
    absent = (file for name, file in listing.files.items() if name not in files)
    if dead := [file for file in absent if isinstance(file, RemoteFile) and file.expendable]:
        from commonpile.sources.remote_files import refuse_dead_links

        refuse_dead_links(dead, listing.dumps, source.settings.max_quarantined)
    dumps = [
        {"files": [name for name in dump.files if name in files], "edition": dump.edition}
        for dump in listing.dumps
        if dump.files[0] in files
    ]
    empty = [name for name, (_, size) in files.items() if not size]
    warn_of(empty, f"files of {source.name} are empty (fetch them again, or remove them)")
    summary = {
        "dumps": len(dumps),
        "bytes": sum(size for _, size in files.values()),
        "sha256": {name: files[name][0] for name in list(files)[:20]},
        "unavailable_files": len(listing.files) - len(files),
        "ignored_files": len(listing.ignored),
        "ignored_examples": listing.ignored[:10],
        "empty_files": len(empty),
    }
    return Result(digest(files, dumps), {"files": files, "dumps": dumps}, summary)
