"""A small model for each source, and its score on the shared target."""

from collections.abc import Iterator
from functools import partial

from commonpile.assets.step import Step
from commonpile.engine.build import Build
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.settings import Location
from commonpile.store.manifest import Result


def steps(recipe: Recipe) -> Iterator[Step]:
    if not recipe.mixture.needs_probes:
        return
    probes = recipe.probes
    yield _target(recipe)
    for source in recipe.sources:
        yield Step(
            f"probe/{source}",
            "probes",
            "A small model trained on this source alone.",
            partial(_train, recipe, source),
            deps=[f"probe_tokens/{source}", "probe_tokenizer"],
            settings={**probes.outcome, "max_repeats": probes.max_repeats},
            trains=True,
        )
        yield Step(
            f"probe_eval/{source}",
            "probes",
            "The probe's score on the target that all probes share. Higher is better.",
            partial(_score, recipe, source),
            deps=[f"probe/{source}", "target"],
            settings=scoring_settings(recipe, probes.suite),
        )


def scoring_settings(recipe: Recipe, suite: str | None) -> object:
    return suite and {
        "suite": suite,
        "benchmarks": recipe.benchmarks,
        "evaluation": recipe.evaluation,
    }


def held_out_step(recipe: Recipe, asset: str, group: str, split: str, kilobytes: float) -> Step:
    return Step(
        asset,
        group,
        f"Passages of the {split} split, an equal part from each source. No model trains on them.",
        partial(_held_out, list(recipe.sources), split, int(kilobytes * 1000)),
        deps=[f"corpus/{source}" for source in recipe.sources],
        settings={"kilobytes": kilobytes},
    )


def _target(recipe: Recipe) -> Step:
    probes = recipe.probes
    if not probes.target:
        return held_out_step(recipe, "target", "probes", "target", probes.target_kb)
    return Step(
        "target",
        "probes",
        "Passages of your own text, on which every probe is scored.",
        partial(_own_text, probes.target, int(probes.target_kb * 1000)),
        settings={"target": probes.target, "kilobytes": probes.target_kb},
    )


def _held_out(sources: list[str], split: str, size: int, build: Build) -> Result:
    from commonpile.evaluation.passages import held_out

    return held_out(build, sources, split, size)


def _own_text(target: Location, size: int, build: Build) -> Result:
    from commonpile.mixture.own_target import own_target

    return own_target(target, size, build)


def _train(recipe: Recipe, source: str, build: Build) -> Result:
    from commonpile.mixture.probes import train_probe

    return train_probe(recipe, source, build)


def _score(recipe: Recipe, source: str, build: Build) -> Result:
    from commonpile.mixture.probes import score_probe

    return score_probe(recipe, source, build)
