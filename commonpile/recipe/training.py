"""Settings of probes, the mixture and training runs."""

from commonpile.recipe.settings import Settings


class ProbeSettings(Settings):
    pass


class MixtureSettings(Settings):
    pass


class TrainingSettings(Settings):
    pass


class Ablation(Settings):
    pass
