"""Builds a source's filter chain from its recipe entry."""

from collections import Counter

from commonpile.filters.filter import Filter
from commonpile.filters.stage import Stage
from commonpile.plugins import find_class
from commonpile.recipe.recipe import Recipe

FILTERS = {
    "base64": "commonpile.filters.encoded:Base64",
    "boilerplate": "commonpile.filters.boilerplate:Boilerplate",
    "c4": "commonpile.filters.c4:C4",
    "code": "commonpile.filters.code:Code",
    "educational": "commonpile.filters.educational:Educational",
    "gopher": "commonpile.filters.gopher:Gopher",
    "language": "commonpile.filters.language:Language",
    "length": "commonpile.filters.length:Length",
    "likelihood": "commonpile.filters.likelihood:Likelihood",
    "metadata": "commonpile.filters.metadata:Metadata",
    "noise": "commonpile.filters.noise:Noise",
    "pii": "commonpile.filters.pii:Pii",
    "quality": "commonpile.filters.quality:Quality",
    "reflow": "commonpile.filters.reflow:Reflow",
    "repeated_edges": "commonpile.filters.repeated_edges:RepeatedEdges",
    "repeated_sentences": "commonpile.filters.repeated_sentences:RepeatedSentences",
    "spam": "commonpile.filters.spam:Spam",
    "toxicity": "commonpile.filters.toxicity:Toxicity",
    "wikipedia": "commonpile.filters.wikipedia:Wikipedia",
    "wordlists": "commonpile.filters.wordlists:Wordlists",
}


def chain_of(recipe: Recipe, source: str) -> dict[str, Stage]:
    """Filters by stage name, in order. A filter's second use is the stage `<name>_2`."""
    chain: dict[str, Stage] = {}
    uses: Counter[str] = Counter()
    for use in recipe.sources[source].filters:
        kind = find_class("filter", use.name, FILTERS, Filter)  # type: ignore[type-abstract]
        where = f"sources.{source}.filters.{use.name}"
        stage = use.name.rpartition(":")[2].lower()
        uses[stage] += 1
        stage += f"_{uses[stage]}" if uses[stage] > 1 else ""
        options = kind.from_table(use.model_extra or {}, where, recipe.folder)
        chain[stage] = Stage(options.with_models(recipe.models), use.where, use.unless)
    return chain
