"""Deletes what nothing refers to."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from commonpile.store.references import after_purges, objects_in, referenced
from commonpile.store.store import DamagedStoreError, Store, receipts_in


class Collected(NamedTuple):
    objects: int
    bytes: int


def collect_garbage(store: Store, *, dry_run: bool = False) -> Collected:
    """The caller holds an exclusive lease."""
    named = referenced(store)
    stored = set(after_purges(store, named).values())
    unused = [entry for entry in store.backend.entries("objects") if entry.name not in stored]
    if not dry_run:
        # Receipts go first: one that outlived its objects would make a run skip real work.
        forget_tasks(store, lambda receipt: not objects_in(receipt) <= named)
        _delete(store, [entry.name for entry in unused])
        store.backend.delete_all("scratch")
    return Collected(len(unused), sum(entry.size for entry in unused))


def forget_tasks(store: Store, is_obsolete: Callable[[dict], bool]) -> list[str]:
    """Unreadable receipts go too. Returns their names."""
    names, unreadable, obsolete = [entry.name for entry in store.records("tasks")], [], []
    for name, record in zip(names, store.backend.each(partial(_read, store), names), strict=True):
        if not isinstance(record, dict):
            unreadable.append(name)
        elif any(map(is_obsolete, receipts_in(record))):
            obsolete.append(name)
    _delete(store, [*unreadable, *obsolete])
    return unreadable


def _read(store: Store, name: str) -> object:
    try:
        return store.read_json(name)
    except DamagedStoreError:
        return None


def _delete(store: Store, names: list[str]) -> None:
    list(store.backend.each(store.backend.delete, names))
