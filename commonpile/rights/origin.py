"""Where tiered and model-written text came from, kept in each document's metadata."""

import json

import polars as pl

from commonpile.recipe.settings import Settings

KEY = "tier_origin"


class Origin(Settings):
    provenance: str | None = None
    generator: str | None = None
    seed_data: str | None = None

    @property
    def facts(self) -> dict[str, str]:
        return {name: value for name, value in self if value}

    def recorded(self, metadata: pl.Expr, tier: pl.Expr) -> pl.Expr:
        """`metadata` with the tier and these facts. A record of an earlier export keeps its own."""
        facts = json.dumps(self.facts)[1:]
        ending = pl.lit(f'", {facts}}}' if self.facts else '"}}')
        members = metadata.str.strip_chars().str.strip_prefix("{").str.strip_suffix("}")
        others = pl.when(members.str.contains(r"\S")).then(members + ", ").otherwise(pl.lit(""))
        added = pl.concat_str(pl.lit("{"), others, pl.lit(f'"{KEY}": {{"tier": "'), tier, ending)
        return pl.when(_field(metadata, "tier").is_null()).then(added).fill_null(metadata)

    def with_evidence(self, evidence: pl.Expr) -> pl.Expr:
        facts = (f"{name.replace('_', ' ')}: {value}" for name, value in self.facts.items())
        return pl.concat_str(evidence, *map(pl.lit, facts), separator="; ", ignore_nulls=True)

    def objection(self, metadata: pl.Expr, tier: pl.Expr) -> pl.Expr:
        """Reading an export again must not make its documents look safer than they are."""
        stated = _field(metadata, "tier")
        return (
            pl.when(stated > tier)
            .then("the record is of tier " + stated + ", and its source is not")
            .when(_field(metadata, "generator").is_not_null() & (self.generator is None))
            .then(pl.lit("the record is model-written, and its source names no generator"))
        )


def holds_origins(metadata: pl.Series) -> bool:
    return bool(metadata.str.contains(KEY, literal=True).any())


def _field(metadata: pl.Expr, name: str) -> pl.Expr:
    """The start of its value. Exports nest metadata as a string, so quotes may be escaped."""
    return metadata.str.extract(rf'(?s){KEY}\\*"\s*:\s*\{{.*?"{name}\\*"\s*:\s*\\*"([^"\\]*)')
