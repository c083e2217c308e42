"""Scores a model on one of the papers' suites."""

import logging
from pathlib import Path
from statistics import fmean

from commonpile.errors import CommonpileError, suggest
from commonpile.evaluation.tasks import SUITES, Scores, Task
from commonpile.recipe.recipe import Recipe

logger = logging.getLogger(__name__)


def score_suite(model_folder: Path, suite: str, recipe: Recipe) -> Scores:
    """Each task's metrics, and as `score` the one that the suite counts."""
    from commonpile.evaluation.harness import score_tasks

    if suite not in SUITES:
        raise CommonpileError(f"There is no suite '{suite}'. {suggest(suite, SUITES)}")
    tasks = approved(SUITES[suite], recipe)
    for name in sorted(SUITES[suite].keys() - tasks.keys()):
        logger.warning("%s is not scored, as `evaluation.run_code` is not set.", name)
    return score_tasks(model_folder, tasks, recipe)


def mean_score(scores: Scores) -> float:
    return fmean(metrics["score"] for metrics in scores.values())


def approved(tasks: dict[str, Task], recipe: Recipe) -> dict[str, Task]:
    run_code = recipe.evaluation.run_code
    return {name: task for name, task in tasks.items() if run_code or not task.runs_code}
