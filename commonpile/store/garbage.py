"""Deletes what nothing refers to."""

from collections.abc import Callable
from typing import NamedTuple

from commonpile.store.references import after_purges, objects_in, referenced
from commonpile.store.store import DamagedStoreError, Store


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
        for entry in unused:
            store.backend.delete(entry.name)
        store.backend.delete_all("scratch")
    return Collected(len(unused), sum(entry.size for entry in unused))


def forget_tasks(store: Store, is_obsolete: Callable[[dict], bool]) -> None:
    for entry in list(store.records("tasks")):
        try:
            obsolete = is_obsolete(store.read_json(entry.name))
        except DamagedStoreError:
            obsolete = True
        if obsolete:
            store.backend.delete(entry.name)
