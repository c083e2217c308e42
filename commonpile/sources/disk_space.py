"""Refuses work that cannot fit on the store's disk. Estimates err low, so as to stop no other."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path

from commonpile.errors import CommonpileError
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.sources import SourceSettings
from commonpile.sources.local_files import files_at
from commonpile.store.backend import Folder
from commonpile.store.store import Store

# Stored bytes for each byte of a file. Text is stored twice: as it was read, and as filtered.
_STORED_SHARE = (
    (re.compile(r"(?i)\.(parquet|(jsonl?|ndjson|[ct]sv|txt|md)\.(gz|zstd?|bz2|xz))$"), 0.75),
    (re.compile(r"(?i)\.(jsonl?|ndjson|[ct]sv|txt|md)$"), 0.25),
)
_SHARE_OF_OTHER_DUMPS = 0.01


def require_room_for_run(store: Store, recipe: Recipe, stale: Collection[str]) -> None:
    """`stale` names the assets to build. It costs a listing of the local sources among them."""
    if not isinstance(store.backend, Folder):
        return
    sources = [source for name, source in recipe.sources.items() if f"{name}/documents" in stale]
    needed, root = sum(map(_least_stored, sources)), store.backend.local_root
    if needed > shutil.disk_usage(root).free:  # only now is it worth seeing what is there already
        stored = sum(entry.size for entry in store.backend.entries("objects"))
        require_room(root, needed - stored, "This run")


def require_room(folder: Path, needed: float, work: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise CommonpileError(
            f"{work} needs at least {needed / 1e6:,.1f} MB of disk space, and {folder} has "
            f"{free / 1e6:,.1f} MB free. Make room (`commonpile gc` may help), or pass a --store "
            "on a larger disk."
        )


def _least_stored(source: SourceSettings) -> float:
    if source.path is None or source.path.is_remote:
        return 0  # downloads are checked once they are listed
    shares = _STORED_SHARE if source.reader == "documents" else ()
    return source.sample * sum(
        file.stat().st_size
        * next((share for kind, share in shares if kind.search(name)), _SHARE_OF_OTHER_DUMPS)
        for name, file in files_at(source.path).items()
    )
