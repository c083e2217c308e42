"""Erases taken-down text from every object that holds it.

A shard is written again with those rows blanked and every other row in its place, and the store
serves the new object under the old name. So no manifest changes, and lineage stays whole.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from commonpile.engine.engine import Engine
from commonpile.rights.takedowns import Register, Removals
from commonpile.sources.shard_writer import blanked
from commonpile.store.garbage import collect_garbage, forget_tasks
from commonpile.store.manifest import Json
from commonpile.store.references import objects_in, pinned_manifests
from commonpile.store.store import Store
from commonpile.store.tables import get_table, put_table
from commonpile.store.verification import mark_for_rebuilding


def purge(store: Store, engine: Engine) -> int:
    """Returns the number of objects rewritten. The caller holds an exclusive lease."""
    collect_garbage(store)
    register = Register(store)
    removals = register.removals(register.purged())
    contents = [(manifest.asset, store.content(manifest)) for manifest in pinned_manifests(store)]
    shards = {
        shard: asset.partition("/")[0]
        for asset, content in contents
        if asset.endswith(("/documents", "/filtered"))
        for shard in content["shards"]
    }
    rewritten = engine.map(partial(_blank_shard, store, removals), list(shards.items()), "purging")
    replacements, erased = {}, {}
    for shard, (new, ids) in zip(shards, rewritten, strict=True):
        if ids:
            replacements[shard], erased[shard] = new, ids

    tokens = _blank_tokens(
        store, [content for _, content in contents if "text_shards" in content], erased
    )
    forget_tasks(store, lambda receipt: not objects_in(receipt).isdisjoint(tokens))
    documents = [(shards[shard], id) for shard, ids in erased.items() for id in ids]
    passages = _without_passages(
        store, [content["passages"] for _, content in contents if "passages" in content], documents
    )
    store.replace(replacements | tokens | passages)
    return len(replacements | tokens | passages)


def restore_purged(store: Store) -> None:
    """After a withdrawal: the next run reads again whatever purges blanked, from the dumps."""
    lost = set(store.replacements())

    def was_blanked(receipt: Json) -> bool:
        for part in receipt.get("parts", [receipt]):
            if part.get("purged"):
                lost.add(part["listing"])
        return not objects_in(receipt).isdisjoint(lost)

    forget_tasks(store, was_blanked)
    mark_for_rebuilding(store, lost)


def _blank_shard(store: Store, removals: Removals, task: tuple[str, str]) -> tuple[str, list[str]]:
    shard, source = task
    table = get_table(store, shard)
    erased = removals.removed(source, table) & (table["text"] != "").fill_null(False)
    if not erased.any():
        return shard, []
    return put_table(store, blanked(table, erased)), table["id"].filter(erased).to_list()


def _blank_tokens(
    store: Store, contents: Sequence[Json], erased: dict[str, list[str]]
) -> dict[str, str]:
    """Zeroes all of an affected token shard but the documents that some index still needs."""
    needed: dict[tuple[str, str], list[pl.DataFrame]] = defaultdict(list)
    for content in contents:
        for number, (tokens, text) in enumerate(
            zip(content["shards"], content["text_shards"], strict=True)
        ):
            if text in erased:
                index = get_table(store, content["index"], ["id", "shard", "start", "count"])
                needed[tokens, content["dtype"]].append(
                    index.filter(~pl.col("id").is_in(erased[text]), shard=number)
                )
    replacements = {}
    for (name, dtype), indexes in needed.items():
        ids = np.frombuffer(store.get(name), dtype)
        cleared = np.zeros_like(ids)
        for start, count in pl.concat(indexes).select("start", "count").iter_rows():
            cleared[start : start + count] = ids[start : start + count]
        replacements[name] = store.put(cleared.tobytes(), ".tokens")
    return replacements


def _without_passages(
    store: Store, names: Sequence[str], documents: list[tuple[str, str]]
) -> dict[str, str]:
    erased = pl.DataFrame(documents, {"source": pl.String, "id": pl.String}, orient="row")
    replacements = {}
    for name in names:
        passages = get_table(store, name)
        staying = passages.join(erased, ["source", "id"], "anti", maintain_order="left")
        if staying.height < passages.height:
            replacements[name] = put_table(store, staying)
    return replacements
