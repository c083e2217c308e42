"""Each ablation's model and scores, the baseline corpora, and one table of them all."""

from collections.abc import Iterator
from functools import partial

from commonpile.assets import tokens
from commonpile.assets.probes import scoring_settings
from commonpile.assets.sources import reading_steps
from commonpile.assets.step import Step
from commonpile.mixture.ablations import compare, score_ablation, train_ablation
from commonpile.mixture.baselines import baseline_text, baseline_tokens
from commonpile.mixture.mixing import require_known_sources
from commonpile.mixture.variants import baseline_name, variant_run
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.sources import SourceSettings
from commonpile.recipe.training import MixtureSettings
from commonpile.rights.takedowns import Register
from commonpile.sources.dumps import Source
from commonpile.sources.registry import reader_of

GROUP = "ablations"


def steps(recipe: Recipe) -> Iterator[Step]:
    if not recipe.ablations:
        return
    sizes = {ablation.size for ablation in recipe.ablations.values()}
    if "probe" in sizes and not recipe.mixture.needs_probes:
        with_probes = tokens.steps(recipe.model_copy(update={"mixture": MixtureSettings()}))
        yield from (step for step in with_probes if step.group == "probes")
    for name, ablation in recipe.ablations.items():
        if ablation.baseline:
            yield from _baseline(recipe, name, ablation.baseline)
        yield _model(recipe, name)
        suite = _suite(recipe, ablation.size)
        yield Step(
            f"ablation_eval/{name}",
            GROUP,
            "The ablation's scores on the test split and on the recipe's benchmarks.",
            partial(score_ablation, recipe, name, suite),
            deps=[f"ablation/{name}", "test_text"],
            settings=scoring_settings(recipe, suite),
        )
    yield Step(
        "ablations",
        GROUP,
        "All ablations in one table.",
        partial(compare, recipe),
        deps=[f"ablation_eval/{name}" for name in recipe.ablations],
    )


def _model(recipe: Recipe, name: str) -> Step:
    ablation, run = recipe.ablations[name], variant_run(recipe, name)
    require_known_sources(recipe, f"ablations.{name}.without", ablation.without)
    for stage in run.curriculum:
        require_known_sources(recipe, f"ablations.{name}.training.curriculum", stage.shares)
    prefix = "probe_" if ablation.size == "probe" else ""
    read = {
        each: f"{prefix}tokens/{each}" for each in recipe.sources if each not in ablation.without
    }
    # A variant of the main run waits for it, since the two may share their pretraining.
    after = ["mixture"] if prefix else ["mixture", "cooldown"]
    if ablation.baseline:
        read, after = {baseline_name(name): f"{baseline_name(name)}/tokens"}, []
    return Step(
        f"ablation/{name}",
        GROUP,
        "A model that differs from the others in one respect.",
        partial(train_ablation, recipe, name, f"{prefix}tokenizer", read),
        deps=[*after, f"{prefix}tokenizer", *read.values()],
        settings={
            **run.outcome,
            "curriculum": run.curriculum,
            "cooldown": [run.cooldown_steps, run.averaged_checkpoints, ablation.averaged],
        },
        trains=True,
    )


def _baseline(recipe: Recipe, name: str, settings: SourceSettings) -> Iterator[Step]:
    source, sample_bytes = baseline_name(name), variant_run(recipe, name).sample_bytes
    reader = reader_of(recipe.model_copy(update={"sources": {source: settings}}), source)
    yield from reading_steps(Source(source, settings, reader), "baselines")
    yield Step(
        f"{source}/text",
        "baselines",
        "Another corpus as it is. It passes no licence gate, and only its ablation reads it.",
        partial(baseline_text, source),
        deps=[f"{source}/documents"],
        observe=lambda store: [entry.id for entry in Register(store).in_force()],
    )
    yield Step(
        f"{source}/tokens",
        "baselines",
        "The token ids of the sample that the baseline's model trains on.",
        partial(baseline_tokens, source, sample_bytes),
        deps=[f"{source}/text", "probe_tokenizer"],
        settings={"sample_bytes": sample_bytes},
    )


def _suite(recipe: Recipe, size: str) -> str | None:
    """Probe-sized models are scored as the probes are, and full ones as the main model is."""
    if size == "probe":
        return recipe.probes.suite
    return next(iter(recipe.evaluation.suites), None)
