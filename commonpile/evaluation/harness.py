"""Runs tasks through lm-eval, and reduces its results for each item to scores."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
import transformers
from jinja2 import TemplateError
from lm_eval.evaluator import evaluate

from commonpile.errors import CommonpileError
from commonpile.evaluation import intervals
from commonpile.evaluation.definitions import Form, forms_of
from commonpile.evaluation.intervals import Estimate
from commonpile.evaluation.scorer import Scorer
from commonpile.evaluation.tasks import Scores, Task
from commonpile.recipe.recipe import Recipe


def score_tasks(model: str | Path, tasks: Mapping[str, Task], recipe: Recipe) -> Scores:
    """Each task's metrics and its `score`, each with `_low` and `_high`."""
    return dict(each_score(model, tasks, recipe))


def each_score(
    model: str | Path, tasks: Mapping[str, Task], recipe: Recipe
) -> Iterator[tuple[str, dict[str, float]]]:
    logging.getLogger("lm_eval").setLevel(logging.ERROR)
    transformers.logging.disable_progress_bar()
    forms = {name: _checked_forms(name, task, recipe) for name, task in tasks.items()}
    scorer = Scorer(model, recipe.evaluation.batch_size)
    for name, task in tasks.items():
        yield name, _scores(scorer, task, forms[name])


def _checked_forms(name: str, task: Task, recipe: Recipe) -> list[Form]:
    """Every item is tried before the model is loaded, so that a bad one costs no scoring."""
    try:
        forms = forms_of(task, recipe)
        for part in (part for form in forms for part in form.parts):
            if part.OUTPUT_TYPE == "multiple_choice":
                for doc in part.task_docs:
                    choices = part.doc_to_choice(doc)
                    gold = (part.doc_to_text if part.multiple_input else part.doc_to_target)(doc)
                    if gold not in choices and gold not in range(len(choices)):
                        raise ValueError(f"the answer {gold!r} is none of {choices}")
    except (AttributeError, LookupError, TypeError, ValueError, TemplateError) as error:
        raise CommonpileError(
            f"Benchmark {name} has an item that is not as the Hub has it: {error}. "
            "Check its `path`."
        ) from None
    return forms


def _scores(scorer: Scorer, task: Task, forms: list[Form]) -> dict[str, float]:
    estimates = {
        metric + form.suffix: estimate
        for form in forms
        for metric, estimate in _estimates(scorer, form, pooled=task.style == "harness").items()
    }
    estimates["score"] = max(estimates[form.metric + form.suffix] for form in forms)
    return {
        metric + ending: round(value, 6)
        for metric, estimate in estimates.items()
        for ending, value in zip(("", "_low", "_high"), estimate, strict=True)
    }


def _estimates(scorer: Scorer, form: Form, pooled: bool) -> dict[str, Estimate]:
    """lm-eval pools the items of MMLU's subjects. The papers' harnesses weigh subjects equally."""
    random.seed(0)
    torch.manual_seed(0)
    parts = {part.config.task: part for part in form.parts}
    results = evaluate(scorer, {"tasks": parts}, bootstrap_iters=0, confirm_run_unsafe_code=True)
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for part, samples in results["samples"].items():
        for sample in samples:
            main = sample["filter"] == samples[0]["filter"]
            for metric in sample["metrics"]:
                found = sample[metric]
                name = metric if main else f"{metric},{sample['filter']}"
                values[name]["" if pooled else part] += found if type(found) is list else [found]
    return {
        metric: intervals.perplexity(by_part[""])
        if metric == "perplexity"
        else intervals.proportion(list(by_part.values()))
        for metric, by_part in values.items()
    }
