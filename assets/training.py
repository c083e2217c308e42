"""The main run, its cool-down, the averaged model and that model's held-out score."""

from collections.abc import Iterator
from functools import partial

from commonpile.assets.probes import held_out_step
from commonpile.assets.step import Step
from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.mixture.mixing import main_steps, require_known_sources
from commonpile.recipe.recipe import Recipe
from commonpile.store.manifest import Result


def steps(recipe: Recipe) -> Iterator[Step]:
    run = recipe.training
    for stage in run.curriculum:
        require_known_sources(recipe, "training.curriculum", stage.shares)
    data = ["mixture", "tokenizer", *(f"tokens/{source}" for source in recipe.sources)]
    yield Step(
        "pretrain",
        "training",
        "The main run on the mixture, up to the cool-down.",
        partial(_pretrain, recipe),
        deps=data,
        settings={**run.outcome, "curriculum": run.curriculum, "main_steps": main_steps(recipe)},
        trains=True,
    )
    yield Step(
        "cooldown",
        "training",
        "The run's last steps, on the cool-down mixture, as the learning rate falls to zero.",
        partial(_cool_down, recipe),
        deps=["pretrain", *data],
        settings={"steps": run.cooldown_steps, "checkpoints": run.averaged_checkpoints},
        trains=True,
    )
    yield Step(
        "model",
        "training",
        "The mean of the cool-down's checkpoints, with its tokenizer.",
        _average,
        deps=["pretrain", "cooldown"],
        until="model",
    )
    yield held_out_step(recipe, "test_text", "training", "test", run.test_kb)
    yield Step(
        "evaluation",
        "training",
        "Bits per byte on the test split, before and after training.",
        partial(_evaluate, recipe),
        deps=["model", "tokenizer", "test_text"],
    )


def _pretrain(recipe: Recipe, build: Build) -> Result:
    from commonpile.training.main_run import pretrain

    return pretrain(recipe, build)


def _cool_down(recipe: Recipe, build: Build) -> Result:
    from commonpile.training.main_run import cool_down

    return cool_down(recipe, build)


def _average(build: Build) -> Result:
    from commonpile.training.main_run import averaged_model

    return averaged_model(build)


def _evaluate(recipe: Recipe, build: Build) -> Result:
    from commonpile.evaluation.heldout import before_and_after
    from commonpile.evaluation.passages import read_passages

    passages = read_passages(build.store, build.input("test_text"))
    tokenizer, files = build.input("tokenizer"), build.input("model")["files"]
    scores = before_and_after(build.store, recipe.training, tokenizer, files, passages)
    return Result(digest(scores), scores, scores)
