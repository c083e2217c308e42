"""The store: immutable objects named by checksum, task receipts, and each asset's manifest."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commonpile.errors import CommonpileError
from commonpile.files.atomic import replacing
from commonpile.files.checksums import sha256_of
from commonpile.store.backend import Backend, Bytes, Folder
from commonpile.store.manifest import Json, Manifest

FORMAT_VERSION = 1
FORMAT_FILE = "commonpile-store.json"


class DamagedStoreError(CommonpileError):
    def __init__(self, name: str, fault: str) -> None:
        super().__init__(name, fault)

    def __str__(self) -> str:
        name, fault = self.args
        return f"{name} in the store {fault}. Run `commonpile verify`, then run again."


def object_name(checksum: str, suffix: str) -> str:
    return f"objects/{checksum[:2]}/{checksum}{suffix}"


def checksum_in(name: str) -> str:
    return name.rpartition("/")[2][:64]


@dataclass(frozen=True)
class Store:
    backend: Backend

    @classmethod
    def open(cls, root: str | Path, *, create: bool = True) -> "Store":
        store = cls(Folder(Path(root).expanduser().absolute()))
        marker = store.read_json(FORMAT_FILE)
        if marker is None and not create:
            raise CommonpileError(
                f"There is no store at {root}. Build one with `commonpile run`, or pass --store."
            )
        if marker is None:
            store.write_json(FORMAT_FILE, {"format": FORMAT_VERSION})
        elif marker["format"] > FORMAT_VERSION:
            raise CommonpileError(
                f"The store at {root} has format {marker['format']}, and this version of "
                f"commonpile reads format {FORMAT_VERSION}. Upgrade commonpile."
            )
        return store

    # Objects

    def put(self, data: Bytes, suffix: str) -> str:
        name = object_name(hashlib.sha256(data).hexdigest(), suffix)
        self.backend.write(name, data)
        return name

    def put_json(self, value: object) -> str:
        return self.put(json.dumps(value).encode(), ".json")

    def put_file(self, file: Path) -> str:
        name = object_name(sha256_of(file), file.suffix)
        self.backend.upload(name, file)
        return name

    def put_folder(self, folder: Path) -> dict[str, str]:
        """Each file's object, by its path within the folder."""
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return {file.relative_to(folder).as_posix(): self.put_file(file) for file in files}

    def get(self, name: str) -> bytes:
        with _reporting_loss(name):
            data = self.backend.read(name)
        if hashlib.sha256(data).hexdigest() != checksum_in(name):
            raise DamagedStoreError(name, "does not match its checksum")
        return data

    def get_range(self, name: str, start: int, stop: int) -> bytes:
        with _reporting_loss(name):
            data = self.backend.read(name, start, stop)
        if len(data) != stop - start:
            raise DamagedStoreError(name, "is cut short")
        return data

    def get_json(self, name: str) -> Any:
        return json.loads(self.get(name))

    def path(self, name: str) -> Path:
        """The object as a local file, to map into memory. It must not be changed."""
        with _reporting_loss(name):
            return self.backend.local_file(name)

    def checkout(self, files: Mapping[str, str], folder: Path) -> Path:
        """Copies the result of `put_folder` into `folder`."""
        for relative, name in files.items():
            with replacing(folder / relative) as partial:
                shutil.copyfile(self.path(name), partial)
        return folder

    # Receipts: a finished task's result, under a digest of all that the task depends on

    def recall(self, key: str) -> Json | None:
        return self.read_json(f"tasks/{key[:2]}/{key}.json")

    def remember(self, key: str, result: Json) -> Json:
        self.write_json(f"tasks/{key[:2]}/{key}.json", result)
        return result

    def cached(self, key: str, compute: Callable[[], Json]) -> Json:
        result = self.recall(key)
        return self.remember(key, compute()) if result is None else result

    # Manifests

    def publish(self, manifest: Manifest) -> None:
        data = manifest.to_bytes()
        self.backend.write(f"manifests/{manifest.digest}.json", data)
        self.backend.write(f"assets/{manifest.asset}.json", data)

    def manifest(self, asset: str) -> Manifest | None:
        """The asset's current manifest, if it has been built."""
        fields = self.read_json(f"assets/{asset}.json")
        return None if fields is None else Manifest(**fields)

    def manifest_by_digest(self, digest: str) -> Manifest:
        name = f"manifests/{digest}.json"
        with _reporting_loss(name):
            return Manifest(**json.loads(self.backend.read(name)))

    def content(self, manifest: Manifest) -> Json:
        return self.get_json(manifest.content)

    # Mutable records and local folders

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(self.backend.read(name))
        except FileNotFoundError:
            return None
        except ValueError:
            raise DamagedStoreError(name, "is not valid JSON") from None

    def write_json(self, name: str, value: object) -> None:
        self.backend.write(name, json.dumps(value).encode())

    def local_folder(self, name: str) -> Path:
        """A lasting folder on this machine: checkpoints of an unfinished run, a model to open."""
        folder = self.backend.local_root / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder on the store's disk, which has room where /tmp may not."""
        with tempfile.TemporaryDirectory(dir=self.local_folder("scratch")) as folder:
            yield Path(folder)


@contextmanager
def _reporting_loss(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DamagedStoreError(name, "is missing") from None
