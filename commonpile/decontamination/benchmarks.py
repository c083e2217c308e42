"""Which benchmarks a recipe keeps out of its corpus."""

import glob

from commonpile.evaluation.tasks import SUITES
from commonpile.files.checksums import stamp_of
from commonpile.recipe.evaluation import BenchmarkSettings
from commonpile.recipe.recipe import Recipe
from commonpile.sources.local_files import files_at

VERSION = 1


def kept_out(recipe: Recipe) -> dict[str, BenchmarkSettings]:
    """Those it lists, and every one on which it scores a model."""
    if not recipe.decontamination.enabled:
        return {}
    evaluation = recipe.evaluation
    suites = [*evaluation.suites, evaluation.checkpoints, recipe.probes.suite]
    names = {
        name
        for suite in filter(None, [*suites, *recipe.decontamination.suites])
        for task in SUITES[suite].values()
        for name in task.benchmarks
    }
    return {
        name: recipe.benchmarks.get(name, BenchmarkSettings()).model_copy(update={"score": True})
        for name in sorted(names | recipe.benchmarks.keys())
    }


def globbed_files(benchmarks: dict[str, BenchmarkSettings]) -> list[object]:
    """A step's settings follow the content of a file or folder, but not what a glob matches."""
    paths = [each.path for each in benchmarks.values() if each.path and not each.path.is_remote]
    return [
        (name, stamp_of(file))
        for path in paths
        if glob.has_magic(path) and glob.glob(path, recursive=True)  # noqa: PTH207
        for name, file in files_at(path).items()
    ]
