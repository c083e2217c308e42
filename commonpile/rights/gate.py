"""The licence gate: nothing is admitted without evidence of an open licence."""

from typing import ClassVar

import polars as pl
from pydantic import field_validator

from commonpile.errors import CommonpileError
from commonpile.recipe.recipe import Recipe
from commonpile.recipe.settings import Settings
from commonpile.recipe.tiers import Tier
from commonpile.rights.parsing import parse, to_spdx
from commonpile.rights.policy import COLLECTION_LICENCES, admits
from commonpile.rights.spdx import UNLICENSED


class Gate(Settings):
    version: ClassVar[int] = 3

    allow: tuple[str, ...] = ()
    """Licences admitted on top of the open policy."""
    grant: str | None = None
    """The recipe's licence for records that state none."""
    tier: Tier = "1"
    refused_tiers: tuple[Tier, ...] = ()
    """Only those that this source can hold, so that dropping another changes nothing here."""
    refuses_generator: bool = False

    @field_validator("allow")
    @classmethod
    def _spell_as_spdx(cls, allow: tuple[str, ...]) -> tuple[str, ...]:
        licences = []
        for entry in allow:
            licence = parse(entry)
            if not isinstance(licence, str):
                raise CommonpileError(
                    f"licenses.allow: '{entry}' is not one licence. Give each its own entry, as an "
                    "SPDX id such as 'GPL-2.0-only', or as 'LicenseRef-<name>' if it has none."
                )
            licences.append(licence)
        return tuple(licences)

    @field_validator("grant")
    @classmethod
    def _refuse_unknown_grant(cls, grant: str | None) -> str | None:
        if grant is not None and parse(grant) is None:
            raise CommonpileError(
                f"The recipe's source setting license = '{grant}' is not understood. Write an SPDX "
                "expression such as 'CC-BY-4.0', or 'LicenseRef-PublicDomain'."
            )
        return grant

    def apply(self, batch: pl.DataFrame) -> pl.DataFrame:
        """`license` (SPDX), `evidence`, `reason` (null if admitted) and `tier` of each document."""
        stated, place = pl.col("license"), pl.col("evidence")
        unstated = stated.fill_null("").str.contains(r"^\s*(\[\s*\]\s*)?$")
        grant, granted = self._grant()
        rows = batch.select(
            "refusal",
            statement=pl.when(unstated).then(pl.lit(grant, pl.String)).otherwise(stated),
            evidence=pl.when(unstated)
            .then(pl.coalesce(pl.lit(granted, pl.String), place))
            .when(place.str.contains(stated, literal=True))
            .then(place)
            .otherwise(pl.concat_str(place, stated, separator=": ", ignore_nulls=True)),
        )
        verdicts = pl.DataFrame(
            [
                (statement, to_spdx(statement), self._objection(statement))
                for statement in rows["statement"].drop_nulls().unique()
            ],
            schema=dict.fromkeys(("statement", "license", "objection"), pl.String),
            orient="row",
        )
        missing = pl.concat_str(pl.lit("no licence"), place, separator=": ", ignore_nulls=True)
        judged = rows.join(verdicts, on="statement", how="left", maintain_order="left").select(
            "license",
            "evidence",
            reason=pl.coalesce(
                "refusal", "objection", pl.when(pl.col("statement").is_null()).then(missing)
            ),
        )
        tier = pl.when(pl.col("reason").is_null()).then(pl.lit(self.tier))
        return self._with_recipe_refusals(judged.with_columns(tier=tier))

    def only_by_allow(self, spdx: str) -> bool:
        """Whether the open policy alone would have rejected a licence that this gate admits."""
        expression = parse(spdx)
        return expression is not None and admits(expression, self.allow) and not admits(expression)

    def _grant(self) -> tuple[str | None, str | None]:
        """The licence of a record that states none, and the evidence for it."""
        if self.grant:
            return self.grant, f"granted by the recipe: {self.grant}"
        if self.tier != "1":
            return UNLICENSED, f"placed in tier {self.tier} by the recipe"
        return None, None

    def _with_recipe_refusals(self, judged: pl.DataFrame) -> pl.DataFrame:
        reasons = [
            pl.when(pl.col("tier") == tier).then(pl.lit(f"tier {tier} is not in licenses.tiers"))
            for tier in self.refused_tiers
        ]
        if self.refuses_generator:
            reasons.append(pl.lit("model-written, and licenses.model_written is off"))
        return judged.with_columns(pl.coalesce("reason", *reasons)) if reasons else judged

    def _objection(self, statement: str) -> str | None:
        expression = parse(statement)
        if expression is None:
            return "licence not understood"
        allow = self.allow if self.tier == "1" else (*self.allow, *COLLECTION_LICENCES, UNLICENSED)
        return None if admits(expression, allow) else f"licence not open: {expression}"


def gate_of(recipe: Recipe, source: str) -> Gate:
    settings, licenses = recipe.sources[source], recipe.licenses
    return Gate(
        allow=licenses.allow,
        grant=settings.license,
        tier=settings.tier,
        refused_tiers=tuple(sorted({settings.tier} - set(licenses.tiers))),
        refuses_generator=bool(settings.generator) and not licenses.model_written,
    )
