"""Keeps expensive training from starting by accident."""

from collections.abc import Sequence

from commonpile.errors import CommonpileError
from commonpile.recipe.training import RunSettings
from commonpile.training.cost import count_parameters, gpu_hours
from commonpile.training.pretrained import checkpoint_folder, stored_parameters


def require_approval(
    what: str, runs: Sequence[tuple[RunSettings, int]], limit: float, approved: bool
) -> None:
    """`runs` are approved together. Each comes with the size of its vocabulary."""
    if approved:
        return
    hours = sum(gpu_hours(_parameters(run, size), run.total_tokens) for run, size in runs)
    if hours > limit:
        raise CommonpileError(
            f"{what} would take about {hours:,.{0 if hours >= 10 else 6}f} H100-hours, above "
            f"`training.max_gpu_hours` ({limit:g}). Check `commonpile plan`, then start it with "
            "`commonpile run --approve`."
        )


def _parameters(run: RunSettings, vocab_size: int) -> int:
    if run.model.pretrained:
        return stored_parameters(checkpoint_folder(run.model.pretrained))
    return count_parameters(run.model, vocab_size)
