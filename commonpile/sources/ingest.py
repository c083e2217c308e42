"""Reads a source's new and changed dumps into shards."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.errors import CommonpileError
from commonpile.files.locations import fingerprint
from commonpile.rights.removals import Removals
from commonpile.rights.takedowns import Register
from commonpile.sources.bundles import MOST_SHARDS, Bundle, bundles_of, file_bytes, fitting_shard_mb
from commonpile.sources.cores import reading_engine
from commonpile.sources.dumps import DumpFile, Source, checksums, local_dump
from commonpile.sources.live_rows import settle
from commonpile.sources.pieces import pieces_of, records_of
from commonpile.sources.reader import Record
from commonpile.sources.shard_writer import ShardWriter
from commonpile.store.manifest import Json, Result

WORKERS_FED_BY_ONE = 4
"""About how many workers one process that cuts up a dump can keep busy."""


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
    shard_mb = source.settings.shard_mb or fitting_shard_mb(listed, previous)
    settings = digest("read", fingerprint(reading_settings(source) | {"shard_mb": shard_mb}))
    bundles = list(bundles_of(listed, listing.files, shard_mb, settings))
    purged = Removals.of(build.store, Register(build.store).purged())
    writer = ShardWriter(build.store, source, previous, purged)

    read = build.store.recall_many([bundle.key for bundle in bundles], source.name)
    unread = [bundle for bundle in bundles if bundle.key not in read]
    read.update(_read(build, BundleReader(writer, shard_mb), unread, listing.files))
    build.store.pack(read, source.name)
    parts = [(bundle.edition, part) for bundle in bundles for part in read[bundle.key]["parts"]]
    result = settle(build.store, source, parts, previous)
    return replace(result, content=result.content | {"shard_mb": shard_mb})


def _read(
    build: Build, task: "BundleReader", bundles: list[Bundle], files: Mapping[str, DumpFile]
) -> Iterator[tuple[str, Json]]:
    source, size = task.writer.source, sum(bundle.size for bundle in bundles)
    if not bundles:
        return
    engine, holds_gil = reading_engine(build.engine, source.reader, files, size)
    feedable, whole = min(engine.workers, WORKERS_FED_BY_ONE), []
    # The largest go first, so that the workers finish together.
    for bundle in sorted(bundles, key=lambda bundle: -bundle.size):
        # A dump that would keep one worker busy long after the others is spread over them all.
        if 2 * feedable * bundle.size > size and bundle.size > file_bytes(task.shard_mb):
            pieces = task.pieces(bundle, engine.workers)
            parts = engine.map(task.read_piece, pieces, source.name, holds_gil=holds_gil)
            yield bundle.key, build.store.remember(bundle.key, {"parts": list(parts)})
        else:
            whole.append(bundle)
    yield from engine.map(task.read_bundle, whole, source.name, holds_gil=holds_gil)


@dataclass(frozen=True)
class BundleReader:
    writer: ShardWriter
    shard_mb: float

    def read_bundle(self, bundle: Bundle) -> tuple[str, Json]:
        """Only in a large one is each piece worth a receipt of its own."""
        is_large = bundle.size > MOST_SHARDS * file_bytes(self.shard_mb)
        parts = [
            self.read_piece(piece) if is_large else self.writer.write(piece[1])
            for piece in self.pieces(bundle)
        ]
        return bundle.key, self.writer.store.remember(bundle.key, {"parts": parts})

    def pieces(self, bundle: Bundle, cores: int = 1) -> Iterator[tuple[str, list[Record]]]:
        source, store = self.writer.source, self.writer.store
        dumps = (self._local_files(dump) for dump in bundle.dumps)
        records = records_of(source.reader, dumps, store.local_folder("scratch"), cores)
        for number, piece in enumerate(pieces_of(records, int(self.shard_mb * 1e6))):
            yield digest(bundle.key, number, len(piece), piece[0][:3], piece[-1][:3]), piece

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
