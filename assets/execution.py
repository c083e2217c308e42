"""Runs one step against the store."""

from dataclasses import replace
from typing import NamedTuple

from commonpile.assets.step import Step
from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.errors import CommonpileError
from commonpile.files.locations import as_json, fingerprint
from commonpile.rights.takedowns import Register
from commonpile.store.lineage import lineage
from commonpile.store.manifest import DAMAGED, Json, Manifest, Result
from commonpile.store.store import Store

Outcomes = list[tuple[Manifest, Json]]
"""Each asset's manifest, and this run's notes."""


class Inputs(NamedTuple):
    key: str
    observed: str
    parents: dict[str, Manifest]

    @classmethod
    def of(cls, step: Step, store: Store) -> "Inputs":
        parents = {}
        for asset in step.deps:
            if (parent := store.manifest(asset)) is None:
                raise CommonpileError(f"{step.asset} needs {asset}, which has not been built.")
            parents[asset] = parent
        observed = step.observe(store) if step.observe else None
        return cls(
            digest(step.version, step.deps, fingerprint(step.settings)), digest(observed), parents
        )

    def made(self, manifest: Manifest | None) -> bool:
        return manifest is not None and (manifest.key, manifest.observed, manifest.parents) == (
            self.key,
            self.observed,
            self.parent_digests(),
        )

    def parent_digests(self) -> dict[str, str]:
        return {asset: parent.digest for asset, parent in self.parents.items()}


def execute(step: Step, build: Build, *, force: bool = False) -> Outcomes:
    """A fresh step computes nothing."""
    store = build.store
    inputs = Inputs.of(step, store)
    current = [store.manifest(asset) for asset in step.assets]
    if not force and all(map(inputs.made, current)):
        return [(manifest, {"unchanged": True}) for manifest in current if manifest]

    if step.trains or step.is_tokenizer:
        _require_takedowns_applied(step, store, inputs)
    previous = current[-1] if current[-1] and current[-1].observed != DAMAGED else None
    computed = step.compute(replace(build, parents=inputs.parents, previous=previous))
    results = [computed] if isinstance(computed, Result) else computed
    outcomes = []
    for asset, result in zip(step.assets, results, strict=True):
        manifest = Manifest(
            asset,
            inputs.key,
            inputs.observed,
            result.version,
            store.put_json(result.content),
            result.summary,
            as_json(step.settings),
            inputs.parent_digests(),
        )
        store.publish(manifest, trained=step.trains or step.is_tokenizer or asset == "model")
        outcomes.append((manifest, result.notes))
    return outcomes


def _require_takedowns_applied(step: Step, store: Store, inputs: Inputs) -> None:
    """Dagster lets a user materialise a run alone, on tokens from before a takedown."""
    in_force = {entry.id for entry in Register(store).in_force()}
    for ancestor in lineage(store, inputs.parents.values()) if in_force else ():
        if ancestor.asset == "takedowns" and in_force - set(ancestor.summary.get("entries", ())):
            raise CommonpileError(
                f"The inputs of {step.asset} are older than a takedown. Materialise `takedowns` "
                "and all that follows it, or use `commonpile run`."
            )
