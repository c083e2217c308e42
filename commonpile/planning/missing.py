"""The models, lists and benchmarks that a recipe needs and this machine lacks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from commonpile.decontamination.benchmarks import kept_out
from commonpile.errors import CommonpileError
from commonpile.evaluation import data
from commonpile.evaluation.catalog import BENCHMARKS
from commonpile.evaluation.suites import approved, suites_of
from commonpile.evaluation.tasks import SUITES
from commonpile.files.locations import as_json, local_copy
from commonpile.filters.registry import chain_of
from commonpile.recipe.evaluation import BenchmarkSettings
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.settings import Location
from commonpile.sources.registry import reader_of
from commonpile.training.pretrained import checkpoint_folder

Kind = Literal["dumps", "models", "lists", "benchmarks", "texts"]


@dataclass(frozen=True)
class Missing:
    kind: Kind
    name: str
    where: str
    """Where it is expected, or what is wrong with it."""
    fetched_by_run: bool


def missing_inputs(recipe: Recipe) -> list[Missing]:
    """Asks the loaders that a run uses, so it belongs in an OfflineWorker."""
    missing, asked = [], set()
    for need, load in (*_files(recipe), *_pretrained(recipe), *_benchmarks(recipe)):
        if need not in asked:
            asked.add(need)
            try:
                load()
            except (CommonpileError, OSError):
                missing.append(need)
    return missing


Need = tuple[Missing, Callable[[], object]]


def _files(recipe: Recipe) -> Iterator[Need]:
    for source in recipe.sources:
        for name, stage in chain_of(recipe, source).items():
            for option, value in stage.filter:
                kind: Kind = "models" if "model" in option or "classifier" in option else "lists"
                yield from _named_files(kind, name, value)
        for option, value in reader_of(recipe, source):
            if option != "blobs":  # a place to fetch from, not a file
                yield from _named_files("lists", f"{source}.{option}", value)
    yield from _named_files("texts", "probes.target", recipe.probes.target)


def _named_files(kind: Kind, name: str, settings: object) -> Iterator[Need]:
    found: list[Location] = []
    as_json(settings, lambda location: found.append(location) or location)  # type: ignore[func-returns-value]
    for location in found:
        yield Missing(kind, name, location, location.is_remote), partial(local_copy, location, name)


def _pretrained(recipe: Recipe) -> Iterator[Need]:
    tokenizers = {"tokenizer": recipe.tokenizer.pretrained}
    if recipe.mixture.needs_probes:
        tokenizers["probe tokenizer"] = recipe.tokenizer.probe_pretrained
    for name, given in tokenizers.items():
        if isinstance(given, Location):
            yield from _named_files("models", name, given)
        elif given:
            from huggingface_hub import hf_hub_download

            load = partial(hf_hub_download, given, "tokenizer.json", local_files_only=True)
            yield Missing("models", name, f"hf://{given}", True), load
    checkpoints = {"checkpoint": recipe.training.model.pretrained}
    for name, safety in recipe.evaluation.safety.items():
        is_local = (recipe.folder / safety.judge).is_dir()
        checkpoints[f"{name} judge"] = None if is_local else safety.judge
    for name, given in checkpoints.items():
        if given:
            on_hub = not isinstance(given, Location)
            need = Missing("models", name, f"hf://{given}" if on_hub else given, on_hub)
            yield need, partial(checkpoint_folder, given)


def _benchmarks(recipe: Recipe) -> Iterator[Need]:
    probe_suite = recipe.probes.suite if recipe.mixture.needs_probes else None
    others = [SUITES[name] for name in (probe_suite, recipe.evaluation.checkpoints) if name]
    scored = [
        name
        for tasks in (*suites_of(recipe).values(), *others)
        for task in approved(tasks, recipe).values()
        for name in task.benchmarks
    ]
    for name in dict.fromkeys([*scored, *kept_out(recipe)]):
        settings = recipe.benchmarks.get(name, BenchmarkSettings())
        if settings.path:
            need = Missing("benchmarks", name, settings.path, settings.path.is_remote)
        elif known := BENCHMARKS.get(name):
            need = Missing("benchmarks", name, f"hf://datasets/{known.repository}", True)
        else:
            need = Missing("benchmarks", name, f"give `benchmarks.{name}.path`", False)
        yield need, partial(data.items, name, settings)
    for name, safety in recipe.evaluation.safety.items():
        from commonpile.evaluation.safety import prompts_of

        fetched = safety.prompts is None or safety.prompts.is_remote
        need = Missing("benchmarks", name, safety.prompts or "the Hub", fetched)
        yield need, partial(prompts_of, name, safety)
