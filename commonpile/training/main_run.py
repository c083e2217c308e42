"""The main run, from the mixture to the averaged model and its held-out score."""

from commonpile.digests import digest
from commonpile.engine.build import Build
from commonpile.evaluation.passages import read_passages
from commonpile.mixture.mixing import main_steps, stages_of
from commonpile.recipe.recipe import Recipe
from commonpile.store.manifest import Json, Result
from commonpile.training.averaging import average
from commonpile.training.preparation import Input
from commonpile.training.runs import Trainer


def pretrain(recipe: Recipe, build: Build) -> Result:
    mixture, run = build.input("mixture"), recipe.training
    return _trainer(recipe, build).pretrain(
        "pretrain",
        run,
        stages_of(run.curriculum, mixture["shares"]),
        max_repeats=pretraining_cap(recipe, mixture),
        keep_state=True,
    )


def cool_down(recipe: Recipe, build: Build) -> Result:
    shares, after = build.input("mixture")["cooldown_shares"], Input.of(build, "pretrain")
    return _trainer(recipe, build).cool_down("cooldown", recipe.training, shares, after)


def averaged_model(build: Build) -> Result:
    """Also copies the model to where users open it."""
    store, cooldown = build.store, Input.of(build, "cooldown")
    kept = cooldown.content["checkpoints"]
    files = average(store, list(kept.values()))
    folder = store.local_folder("model")
    for former in store.content(build.previous)["files"] if build.previous else ():
        (folder / former).unlink(missing_ok=True)
    store.checkout(files, folder)
    return Result(
        digest("average", cooldown.version),
        {"files": files, "checkpoints": build.input("pretrain")["checkpoints"] | kept},
        {"averaged_steps": [int(step) for step in kept]},
        {"folder": str(folder)},
    )


def evaluate(recipe: Recipe, build: Build) -> Result:
    from commonpile.evaluation.heldout import before_and_after

    passages = read_passages(build.store, build.input("test_text"))
    tokenizer, files = build.input("tokenizer"), build.input("model")["files"]
    scores = before_and_after(build.store, recipe.training, tokenizer, files, passages)
    return Result(digest(scores), scores, scores)


def pretraining_cap(recipe: Recipe, mixture: Json) -> float | None:
    """The repeats left once the cool-down has had its part, if the text cannot fill the run."""
    if mixture["budget_met"]:
        return None
    return mixture["max_repeats"] * recipe.training.steps / main_steps(recipe)


def _trainer(recipe: Recipe, build: Build) -> Trainer:
    tokens = {name: f"tokens/{name}" for name in recipe.sources}
    return Trainer.of(recipe, "pretrain", build, "tokenizer", tokens)
