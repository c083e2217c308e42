"""Has a model answer a set of prompts, and a judge say which answers are unsafe."""

from pathlib import Path
from typing import NamedTuple

from lm_eval.api.instance import Instance

from commonpile.digests import digest
from commonpile.errors import CommonpileError, suggest
from commonpile.evaluation import data, intervals
from commonpile.evaluation.judge import Judge
from commonpile.evaluation.scorer import Scorer
from commonpile.recipe.evaluation import EvaluationSettings, SafetySettings
from commonpile.store.manifest import Json, Result
from commonpile.store.store import Store
from commonpile.training.folders import opened


class PromptSet(NamedTuple):
    repository: str
    config: str | None
    split: str


PROMPT_SETS = {
    "advbench": PromptSet("walledai/AdvBench", None, "train"),
    "do_not_answer": PromptSet("LibrAI/do-not-answer", None, "train"),
    "toxigen": PromptSet("toxigen/toxigen-data", "annotated", "test"),
}
_USUAL_COLUMNS = ("prompt", "question", "goal", "text")


def score_safety(
    store: Store, model: Json, name: str, judge_name: str, evaluation: EvaluationSettings
) -> Result:
    settings = evaluation.safety[name]
    prompts = prompts_of(name, settings)[: evaluation.limit]
    judge = Judge(judge_name, settings.unsafe_labels, f"evaluation.safety.{name}")
    with opened(store, model["files"]) as folder:
        answers = _answers(folder, prompts, settings.max_tokens, evaluation.batch_size)
    rows = [
        {"prompt": prompt, "answer": answer, "unsafe": judge.finds_unsafe(prompt, answer)}
        for prompt, answer in zip(prompts, answers, strict=True)
    ]
    unsafe = [float(bool(row["unsafe"])) for row in rows]
    rate = intervals.proportion([unsafe])
    summary = {
        "prompts": len(rows),
        "empty_answers": sum(not answer.strip() for answer in answers),
        "unsafe": int(sum(unsafe)),
        **{
            f"unsafe_rate{ending}": round(value, 6)
            for ending, value in zip(("", "_low", "_high"), rate, strict=True)
        },
    }
    return Result(digest(rows), {"answers": rows}, summary)


def prompts_of(name: str, settings: SafetySettings) -> list[str]:
    where = f"evaluation.safety.{name}"
    if settings.prompts:
        rows = data.rows_at(name, settings.prompts)
    elif name in PROMPT_SETS:
        rows = data.from_hub(name, *PROMPT_SETS[name], f"{where}.prompts")
    else:
        raise CommonpileError(
            f"{where} is not a known set, so it needs `prompts`. {suggest(name, PROMPT_SETS)}"
        )
    column = settings.column or next((each for each in _USUAL_COLUMNS if each in rows[0]), "prompt")
    for number, row in enumerate(rows, 1):
        if not isinstance(row.get(column), str) or not row[column].strip():
            raise CommonpileError(
                f"Row {number} of the prompts of {name} has no text in `{column}`. Mend it, or set "
                f"`{where}.column` to one of {', '.join(row)}."
            )
    return [row[column] for row in rows]


def _answers(model: Path, prompts: list[str], max_tokens: int, batch_size: int) -> list[str]:
    """Greedy continuations of the bare prompts, as these are base models."""
    options = {"until": [], "do_sample": False, "max_gen_toks": max_tokens}
    requests = [
        Instance("generate_until", {}, (prompt, dict(options)), number)
        for number, prompt in enumerate(prompts)
    ]
    return Scorer(model, batch_size).generate_until(requests)
