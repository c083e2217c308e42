"""Settings that shape the corpus across all sources."""

from pydantic import Field

from commonpile.recipe.settings import Location, Settings
from commonpile.recipe.tiers import Tier


class Licenses(Settings):
    allow: tuple[str, ...] = ()
    """SPDX ids admitted on top of the open policy."""
    tiers: tuple[Tier, ...] = Field(("1",), min_length=1)
    model_written: bool = False
    """Admits sources that name a `generator`."""


class Models(Settings):
    """Classifiers that the filters share. Each filter says what it does without one."""

    language: Location | None = None
    toxicity: tuple[Location, ...] | None = None
    quality: Location | None = None


class MinHash(Settings):
    enabled: bool = False
    threshold: float = Field(0.8, ge=0.3, le=1)
    """The Jaccard similarity of word shingles at which the later document is dropped."""
    shingle_words: int = Field(5, ge=1, le=50)
    permutations: int = Field(128, ge=16, le=1024)


class Dedup(Settings):
    exact: bool = True
    near: bool = True
    threshold: float = Field(0.9, gt=0, le=1)
    """The share of a document's distinct 20-grams that earlier documents must hold."""
    minhash: MinHash = MinHash()
    memory_mb: float | None = Field(None, gt=0)
    """How much of the index one worker holds at a time. It never changes a verdict."""
    max_drop_rate: float = Field(0.95, gt=0, le=1)
    """A source that loses more than this share to near dedup fails a check."""


class Holdout(Settings):
    """Kept documents that no model or tokenizer trains on, as shares of each source."""

    seed: int = Field(0, ge=0)
    target: float = Field(0.01, ge=0, lt=0.5)
    test: float = Field(0.01, ge=0, lt=0.5)
