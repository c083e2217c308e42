"""Files on the Hugging Face Hub, through the shared downloader."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import quote, unquote

import httpx

from commonpile.digests import digest
from commonpile.errors import CommonpileError
from commonpile.files.atomic import replacing
from commonpile.files.cache import cache_folder
from commonpile.files.downloader import Downloader
from commonpile.files.failures import DownloadError, GoneError, refusal
from commonpile.files.hosts import hub_endpoint
from commonpile.files.patterns import Listed, fixed_part, select

_LOCATION = re.compile(
    r"hf://(?:(datasets|models)/|(?!datasets/))([\w.-]+/[\w.-]+)"
    r"(?:@(refs/\w+/[\w.-]+|[^/]+))?(?:/(.*))?"
)


@dataclass(frozen=True)
class HubPath:
    kind: str
    repository: str
    revision: str = "main"
    path: str = ""

    @classmethod
    def parse(cls, location: str) -> Self:
        if not (match := _LOCATION.fullmatch(location)):
            raise CommonpileError(
                f"{location} is not a Hub address. Write hf://org/model[@revision]/file or "
                "hf://datasets/org/name[@revision]/path."
            )
        return cls(match[1] or "models", match[2], unquote(match[3] or "main"), match[4] or "")

    @property
    def url(self) -> str:
        repository = f"{self.kind}/{self.repository}".removeprefix("models/")
        revision = quote(self.revision, safe="")
        return f"{hub_endpoint()}/{repository}/resolve/{revision}/{quote(self.path)}"

    def commit(self, downloader: Downloader) -> str:
        """The full hash that the revision names now."""

        def ask() -> str:
            return _json(downloader.get(self._api("revision"), {"expand": "sha"}))["sha"]

        if re.fullmatch("[0-9a-f]{40}", self.revision):
            return self.revision
        is_hash = re.fullmatch("[0-9a-f]{7,}", self.revision)
        return _once(self._api("revision"), ask) if is_hash else ask()

    def files(self, downloader: Downloader) -> list[Listed]:
        """The files at the path, which may be a glob. A commit is listed once, then offline."""
        pinned = replace(self, revision=self.commit(downloader), path=fixed_part(self.path))
        entries = _once(pinned.url, lambda: pinned._entries(downloader))
        return select(self.path, map(pinned._listed, entries))

    def _entries(self, downloader: Downloader) -> list[dict[str, Any]]:
        try:
            entries = list(self._tree(downloader, self.path, recursive=True))
        except GoneError:  # only folders have a tree
            entries = []
        if not entries:
            entries = list(self._tree(downloader, self.path.rpartition("/")[0], recursive=False))
        # A gated set shows its files to all, but masks their checksums.
        if any("*" in entry.get("lfs", entry)["oid"] for entry in entries):
            raise refusal(httpx.URL(self.url), 403)
        return entries

    def _tree(
        self, downloader: Downloader, folder: str, recursive: bool
    ) -> Iterator[dict[str, Any]]:
        url: str | None = f"{self._api('tree')}/{quote(folder)}".rstrip("/")
        url = f"{url}?recursive={str(recursive).lower()}"
        while url:
            response = downloader.get(url)
            yield from (entry for entry in _json(response) if entry["type"] == "file")
            url = response.links.get("next", {}).get("url")

    def _listed(self, entry: dict[str, Any]) -> Listed:
        checksum = f"sha256:{entry['lfs']['oid']}" if "lfs" in entry else None
        url = replace(self, path=entry["path"]).url
        return Listed(entry["path"], url, entry["size"], checksum, entry["oid"])

    def _api(self, action: str) -> str:
        revision = quote(self.revision, safe="")
        return f"{hub_endpoint()}/api/{self.kind}/{self.repository}/{action}/{revision}"


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise DownloadError(
            f"{response.url} did not answer in JSON. Check HF_ENDPOINT and any proxy."
        ) from None


def _once(key: str, ask: Callable[[], Any]) -> Any:
    memo = cache_folder("hub") / f"{digest(key)}.json"
    if not memo.exists():
        answer = json.dumps(ask())
        with replacing(memo) as partial:
            partial.write_text(answer)
    return json.loads(memo.read_text())
