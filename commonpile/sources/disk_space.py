"""Refuses work that cannot fit on the store's disk. Estimates err low, so as to stop no other."""

import re
import shutil
from collections import Counter
from collections.abc import Collection
from itertools import chain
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
_TOKENS_FOR_STORED, _TOKENS_FOR_TEXT = 0.5, 0.25
"""Bytes of token ids for each byte of stored text, and for each byte of kept text."""
_KINDS = {".tokens": "tokens", ".safetensors": "checkpoints", ".distcp": "checkpoints"}


def require_room_for_run(store: Store, recipe: Recipe, stale: Collection[str]) -> None:
    """`stale` names the assets to build. It costs a listing of the local sources among them."""
    if not isinstance(store.backend, Folder):
        return
    needed = Counter({"text": 0, "tokens": 0, "checkpoints": _checkpoint_bytes(recipe, stale)})
    for name, source in recipe.sources.items():
        text = _least_stored(source) if f"{name}/documents" in stale else 0
        needed["text"] += int(text)
        if f"tokens/{name}" in stale:
            corpus = store.manifest(f"corpus/{name}")
            kept = corpus.summary["train_bytes"] if corpus and not text else 0
            needed["tokens"] += int(text * _TOKENS_FOR_STORED + kept * _TOKENS_FOR_TEXT)
    root = store.backend.local_root
    if needed.total() > shutil.disk_usage(root).free:  # only now is it worth seeing what is there
        for entry in chain(store.backend.entries("objects"), store.backend.entries("runs")):
            needed[_KINDS.get(Path(entry.name).suffix, "text")] -= entry.size
        parts = ", ".join(f"{size / 1e6:,.1f} MB of {kind}" for kind, size in (+needed).items())
        require_room(root, (+needed).total(), f"This run ({parts})")


def require_room(folder: Path, needed: float, work: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
        raise CommonpileError(
            f"{work} needs at least {needed / 1e6:,.1f} MB of disk space, and {folder} has "
            f"{free / 1e6:,.1f} MB free. Make room (`commonpile gc` may help), or pass a --store "
            "on a larger disk."
        )


def _checkpoint_bytes(recipe: Recipe, stale: Collection[str]) -> int:
    """At the peak: while a run's checkpoints are copied into the store, they stand twice."""
    from commonpile.mixture.planning import checkpoint_bytes

    total = peak = 0
    for size in checkpoint_bytes(recipe, stale):
        total, peak = total + size, max(peak, total + 2 * size)
    return peak


def _least_stored(source: SourceSettings) -> float:
    if source.path is None or source.path.is_remote:
        return 0  # downloads are checked once they are listed
    shares = _STORED_SHARE if source.reader == "documents" else ()
    return source.sample * sum(
        file.stat().st_size
        * next((share for kind, share in shares if kind.search(name)), _SHARE_OF_OTHER_DUMPS)
        for name, file in files_at(source.path).items()
        if file.exists()
    )
