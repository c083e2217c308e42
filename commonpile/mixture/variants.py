"""What each ablation trains: its settings and its mixtures."""

from commonpile.mixture.mixing import without
from commonpile.mixture.repeats import Numbers
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.training import RunSettings, TrainingSettings


def variant_run(recipe: Recipe, name: str) -> TrainingSettings:
    ablation = recipe.ablations[name]
    table = recipe.training.model_dump()
    if ablation.size == "probe":
        table = recipe.probes.model_dump(include=set(RunSettings.model_fields))
        table["cooldown_steps"] = 0
    for key, value in ablation.training.items():
        both_tables = isinstance(value, dict) and isinstance(table.get(key), dict)
        table[key] = table[key] | value if both_tables else value
    return TrainingSettings.from_table(table, f"ablations.{name}.training", recipe.folder)


def variant_shares(recipe: Recipe, name: str, shares: Numbers) -> dict[str, float]:
    ablation = recipe.ablations[name]
    if ablation.baseline:
        return {baseline_name(name): 1.0}
    return without(shares, ablation.without) if ablation.without else dict(shares)


def repeats_main_run(recipe: Recipe, name: str) -> bool:
    """Such an ablation finds its checkpoints in the store, and costs nothing."""
    ablation = recipe.ablations[name]
    return ablation.size == "main" and not ablation.without and not ablation.training


def baseline_name(name: str) -> str:
    """No source of the corpus can have a name with a slash."""
    return f"baseline/{name}"
