"""Settings of benchmarks, scoring and decontamination."""

from commonpile.recipe.settings import Settings


class BenchmarkSettings(Settings):
    pass


class EvaluationSettings(Settings):
    pass


class DecontaminationSettings(Settings):
    pass
