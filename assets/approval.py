"""Foresees which steps would stop to ask for approval."""

from commonpile.assets.execution import Inputs
from commonpile.assets.step import Step
from commonpile.errors import CommonpileError
from commonpile.mixture.variants import repeats_main_run, variant_run
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.training import RunSettings
from commonpile.store.store import Store
from commonpile.training.gate import require_approval


def is_expensive(recipe: Recipe, step: Step, store: Store) -> bool:
    """Above `max_gpu_hours`, with the runs that are approved together. Its tokenizer is built."""
    if not step.trains:
        return False
    tokenizer = store.manifest("probe_tokenizer" if "probe_tokenizer" in step.deps else "tokenizer")
    vocab_size = store.content(tokenizer)["vocab_size"] if tokenizer else 0
    runs = [(run, vocab_size) for run in _approved_together(recipe, step)]
    try:
        require_approval(step.asset, runs, recipe.training.max_gpu_hours, approved=False)
    except CommonpileError:
        return True
    return False


def has_same_data(step: Step, store: Store) -> bool:
    """Its settings and its parents' data are as they were, so it will find its run in the store."""
    inputs, built = Inputs.of(step, store), store.manifest(step.asset)
    return (
        built is not None
        and (built.key, built.observed) == (inputs.key, inputs.observed)
        and all(
            store.manifest_by_digest(built.parents[asset]).version == parent.version
            for asset, parent in inputs.parents.items()
        )
    )


def _approved_together(recipe: Recipe, step: Step) -> list[RunSettings]:
    kind, _, name = step.asset.partition("/")
    if kind == "probe":
        return [recipe.probes] * len(recipe.sources)
    if kind == "ablation":
        costly = [other for other in recipe.ablations if not repeats_main_run(recipe, other)]
        return [variant_run(recipe, other) for other in {name, *costly}]
    return [recipe.training]
