"""Settings of benchmarks, scoring and decontamination."""

from typing import Literal

from pydantic import Field

from commonpile.recipe.settings import Location, Settings

Suite = Literal["probe", "main", "mixturevitae", "generation"]


class BenchmarkSettings(Settings):
    path: Location | None = None
    """A local copy: a file of the scored split, or a folder of splits. By default the Hub's."""
    shots_path: Location | None = None
    """Examples for few-shot prompts, where `path` holds none."""
    score: bool = True
    """False keeps the benchmark out of the corpus without scoring it, unless a suite has it."""


class EvaluationSettings(Settings):
    suites: tuple[Suite, ...] = ()
    checkpoints: Suite | None = None
    """A suite on which to score every kept checkpoint, for learning curves."""
    limit: int | None = Field(None, ge=1)
    """Scores only the first items of each task, or of each MMLU subject."""
    batch_size: int = Field(16, ge=1)
    """Texts generated at once."""
    run_code: bool = False
    """Approves running the programs that the model writes, in a sandbox."""
    code_samples: int = Field(20, ge=10)
    """Programs drawn for each problem, from which pass@10 is estimated."""
    code_seconds: int = Field(10, ge=1)
    code_memory_mb: int = Field(2048, ge=64)


class DecontaminationSettings(Settings):
    pass
