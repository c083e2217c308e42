"""The recipe's steps, and which of them are stale."""

from collections.abc import Collection, Iterable, Sequence
from importlib import import_module
from importlib.util import find_spec

from commonpile.assets.execution import is_fresh
from commonpile.assets.step import Phase, Step
from commonpile.errors import CommonpileError
from commonpile.recipe.recipe import Recipe
from commonpile.store.store import Store

MODULES = (
    "sources",
    "corpus",
    "tokens",
    "probes",
    "mixture",
    "training",
    "benchmarks",
    "ablations",
    "safety",
    "report",
)


def steps_of(recipe: Recipe) -> list[Step]:
    """Every step, each after those it depends on."""
    if not recipe.sources:
        raise CommonpileError(
            "The recipe has no sources. Add a [sources.NAME] table with a `path`."
        )
    steps = [
        step
        for module in MODULES
        if find_spec(f"commonpile.assets.{module}")
        for step in import_module(f"commonpile.assets.{module}").steps(recipe)
    ]
    return with_ancestors(steps, steps)


def with_ancestors(steps: Sequence[Step], targets: Iterable[Step]) -> list[Step]:
    maker = {asset: step for step in steps for asset in step.assets}
    ordered: dict[str, Step] = {}

    def visit(step: Step) -> None:
        if step.asset not in ordered:
            for parent in step.deps:
                visit(maker[parent])
            ordered[step.asset] = step

    for target in targets:
        visit(target)
    return list(ordered.values())


def steps_until(steps: Sequence[Step], phase: Phase | None) -> list[Step]:
    if phase is None:
        return list(steps)
    return with_ancestors(steps, (step for step in steps if step.until == phase))


def stale_steps(steps: Sequence[Step], store: Store, forced: Collection[str] = ()) -> list[Step]:
    """Steps whose inputs have changed, and all that follows from them. It reads no data."""
    stale: list[Step] = []
    stale_assets: set[str] = set()
    for step in steps:
        if (
            step.asset in forced
            or stale_assets.intersection(step.deps)
            or not is_fresh(step, store)
        ):
            stale.append(step)
            stale_assets.update(step.assets)
    return stale
