"""Reads a source's new and changed dumps into shards."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.errors import CommonpileError
from commonpile.files.locations import fingerprint
from commonpile.sources.dumps import DumpFile, Source, checksums, local_dump
from commonpile.sources.live_rows import settle
from commonpile.sources.pieces import pieces_of, records_of
from commonpile.sources.reader import Record
from commonpile.sources.shard_writer import ShardWriter
from commonpile.store.manifest import Json, Result

TEXT_BYTES_PER_FILE_BYTE = 4
WORTH_PROCESSES_BYTES = 1_000_000
WORKERS_FED_BY_ONE = 4
"""About how many workers one process that cuts up a dump can keep busy."""


@dataclass
class Bundle:
    """Dumps of one edition that are read as one task, so that small files share a shard."""

    edition: str
    dumps: list[dict[str, DumpFile]] = field(default_factory=list)
    size: int = 0
    key: str = ""


def read_documents(build: Build, source: Source) -> Result:
    listed = build.input(f"{source.name}/dumps")
    listing = source.listing(build.store, as_last_seen=True)
    source.reader.check_inputs(list(listing.files))
    now = checksums(build, source.name, listing)
    if {name: list(found) for name, found in now.items()} != listed["files"]:
        raise CommonpileError(
            f"The files of source {source.name} have changed since they were listed. "
            f"Materialise {source.name}/dumps again, or use `commonpile run`."
        )
    previous = build.store.content(build.previous) if build.previous else None
    writer = ShardWriter(build.store, source, previous)
    bundles = list(_bundles(source, listed, listing.files))

    known = build.store.recall_many([bundle.key for bundle in bundles], source.name)
    unread = [bundle for bundle in bundles if bundle.key not in known]
    size = sum(bundle.size for bundle in unread)
    holds_gil = size > WORTH_PROCESSES_BYTES and source.reader.needs_processes(listing.files)
    task = BundleReader(writer)
    feedable = min(build.engine.workers, WORKERS_FED_BY_ONE)
    for bundle in unread:
        # A dump that would keep one worker busy long after the others is spread over them all.
        if 2 * feedable * bundle.size > size and bundle.size > task.bundle_bytes:
            pieces = task.pieces(bundle, build.engine.workers)
            parts = build.engine.map(task.read_piece, pieces, source.name, holds_gil=holds_gil)
            build.store.remember(bundle.key, {"parts": list(parts)})
    tasks = {bundle.key: bundle for bundle in bundles}
    read = build.map_cached(task.read_bundle, tasks, source.name, holds_gil=holds_gil)
    parts_by_edition = [
        (bundle.edition, part)
        for bundle, result in zip(bundles, read, strict=True)
        for part in result["parts"]
    ]
    return settle(build.store, source, parts_by_edition, previous)


@dataclass(frozen=True)
class BundleReader:
    writer: ShardWriter

    @property
    def bundle_bytes(self) -> int:
        return _bundle_bytes(self.writer.source)

    def read_bundle(self, bundle: Bundle) -> Json:
        return {"parts": [self.read_piece(piece) for piece in self.pieces(bundle)]}

    def pieces(self, bundle: Bundle, cores: int = 1) -> Iterator[tuple[str, list[Record]]]:
        source, store = self.writer.source, self.writer.store
        dumps = (self._local_files(dump) for dump in bundle.dumps)
        records = records_of(source.reader, dumps, store.local_folder("scratch"), cores)
        for number, piece in enumerate(pieces_of(records, int(source.settings.shard_mb * 1e6))):
            yield digest(bundle.key, number), piece

    def read_piece(self, piece: tuple[str, Sequence[Record]]) -> Json:
        key, records = piece
        return self.writer.store.cached(key, lambda: self.writer.write(records))

    def _local_files(self, dump: Mapping[str, DumpFile]) -> dict[str, Path]:
        files = {}
        for name, file in dump.items():
            if not (path := local_dump(self.writer.store, self.writer.source.name, file)):
                raise CommonpileError(f"{name} was listed, but can no longer be fetched.")
            files[name] = path
        return files


def reading_settings(source: Source) -> Json:
    """All that decides what a dump is read into."""
    reader = source.reader
    return {
        "reader": type(reader).__qualname__,
        "reader_version": reader.version,
        "options": reader,
        "sample": source.settings.sample,
        "shard_mb": source.settings.shard_mb,
    }


def _bundle_bytes(source: Source) -> int:
    return int(source.settings.shard_mb * 1e6 / TEXT_BYTES_PER_FILE_BYTE)


def _bundles(source: Source, listed: Json, files: Mapping[str, DumpFile]) -> Iterable[Bundle]:
    """Cuts fall where a name's hash says, so that a new file disturbs only its own bundle."""
    settings = digest("read", fingerprint(reading_settings(source)))
    target, edition_of = _bundle_bytes(source), itemgetter("edition")
    for edition, dumps in groupby(sorted(listed["dumps"], key=edition_of), edition_of):
        bundles = [Bundle(edition)]
        for dump in dumps:
            # Side tables are shared, unless one dump is the whole source.
            own = dump["files"] if len(listed["dumps"]) == 1 else dump["files"][:1]
            size = sum(listed["files"][name][1] for name in own)
            if bundles[-1].size + size > 4 * target or 2 * size > target:
                bundles.append(Bundle(edition))
            bundles[-1].dumps.append({name: files[name] for name in dump["files"]})
            bundles[-1].size += size
            if int(digest(dump["files"][0])[:12], 16) % (2 * target) < size or 2 * size > target:
                bundles.append(Bundle(edition))
        for bundle in bundles:
            if bundle.dumps:
                inputs = [[(name, listed["files"][name]) for name in dump] for dump in bundle.dumps]
                bundle.key = digest(settings, inputs)
                yield bundle
