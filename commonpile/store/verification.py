"""Checks every object against its name, and marks what must be built again."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from commonpile.engine.engine import Engine
from commonpile.store.garbage import forget_tasks
from commonpile.store.lineage import current_manifests
from commonpile.store.manifest import DAMAGED, Manifest
from commonpile.store.references import (
    after_purges,
    audit_trail,
    objects_in,
    objects_of,
    pinned_manifests,
    releases,
)
from commonpile.store.store import DamagedStoreError, Store, checksum_in


def verify(store: Store, engine: Engine) -> tuple[int, dict[str, str]]:
    """The number of objects checked, and what is wrong with each damaged file."""
    faults = _discard_unreadable_manifests(store)
    names = objects_in(releases(store))
    for gather in (partial(audit_trail, store), *_contents(store, faults)):
        try:
            names |= gather()
        except DamagedStoreError as error:
            faults[error.name] = error.fault
    present = {entry.name for entry in store.records("objects")}
    places = after_purges(store, names)
    found = engine.map(partial(_is_intact, store), sorted(present), "verifying")
    corrupt = {name for name, intact in zip(sorted(present), found, strict=True) if not intact}
    for name, place in places.items():
        if place not in present or place in corrupt:
            faults[name] = "does not match its checksum" if place in corrupt else "is missing"

    sound, replaced = present - corrupt, store.replacements()
    forget_tasks(
        store,
        lambda receipt: any(replaced.get(name, name) not in sound for name in objects_in(receipt)),
    )
    mark_for_rebuilding(store, faults.keys())
    for name in corrupt:
        store.backend.delete(name)
    return len(places), faults


def mark_for_rebuilding(store: Store, lost: Collection[str]) -> None:
    """Makes each asset that refers to a lost file stale, and leaves its lineage as it is."""
    for manifest in current_manifests(store) if lost else ():
        if manifest.content in lost or not objects_of(store, manifest).isdisjoint(lost):
            store.backend.write(
                f"assets/{manifest.asset}.json", replace(manifest, observed=DAMAGED).to_bytes()
            )


def _contents(store: Store, faults: dict[str, str]) -> list[partial[set[str]]]:
    try:
        manifests = pinned_manifests(store)
    except DamagedStoreError as error:
        faults[error.name] = error.fault
        manifests = current_manifests(store)
    return [partial(objects_of, store, manifest) for manifest in manifests]


def _discard_unreadable_manifests(store: Store) -> dict[str, str]:
    """An asset without a manifest is built again. A sound one mends its historical copy."""
    faults = {}
    for entry in list(store.records("assets")):
        try:
            manifest = Manifest(**store.read_json(entry.name))
        except (DamagedStoreError, TypeError):
            faults[entry.name] = "is not a manifest"
            store.backend.delete(entry.name)
            continue
        try:
            store.manifest_by_digest(manifest.digest)
        except DamagedStoreError:
            store.publish(manifest)
    return faults


def _is_intact(store: Store, name: str) -> bool:
    return store.backend.sha256(name) == checksum_in(name)
