"""The licences and tiers of what was kept."""

from collections.abc import Sequence

import polars as pl

from commonpile.corpus.chain import LICENSED
from commonpile.quantities import percent, short_bytes
from commonpile.report.blocks import Block, Note, Section, Table
from commonpile.report.charts import PALETTE, bars
from commonpile.report.outcomes import KEPT_STAGE, totals
from commonpile.report.sources import BuiltSource
from commonpile.rights.gate import Gate

CHARTED_LICENCES = 10
INDENT = "\N{EM SPACE}"


def rights_section(outcomes: pl.DataFrame, sources: Sequence[BuiltSource]) -> Section:
    kept = outcomes.filter(stage=KEPT_STAGE)
    gates = {source.name: source.settings[LICENSED]["options"] for source in sources}
    blocks: list[Block] = []
    if kept.height:
        licences = totals(kept, "license", by="left")
        sizes = dict(licences.head(CHARTED_LICENCES).select("license", "left").iter_rows())
        if (rest := licences[CHARTED_LICENCES:]).height:
            sizes[f"{rest.height:,} others"] = rest["left"].sum()
        texts = list(map(short_bytes, sizes.values()))
        blocks += [bars("Kept bytes by licence", sizes, texts, PALETTE[0]), _tiers(kept)]
    blocks.append(_allowed(kept, sorted({name for g in gates.values() for name in g["allow"]})))
    if grants := [f"{name} ({gate['grant']})" for name, gate in gates.items() if gate["grant"]]:
        blocks.append(
            Note(f"The recipe grants a licence to records without one in: {', '.join(grants)}.")
        )
    return Section(
        "Licences",
        "A document gets in on evidence of an open licence, or on a grant in the recipe.",
        blocks,
    )


def _tiers(kept: pl.DataFrame) -> Table:
    size, rows = int(kept["left"].sum()) or 1, []
    for (tier,), members in kept.sort("tier").group_by("tier", maintain_order=True):
        parts = totals(members, "source", by="left").iter_rows()
        counts = [(f"Tier {tier}", members["documents"].sum(), int(members["left"].sum()))]
        counts += [(f"{INDENT}{name}", documents, left) for name, documents, _, left in parts]
        rows += [
            [name, f"{documents:,}", short_bytes(left), percent(left / size)]
            for name, documents, left in counts
        ]
    return Table("Tiers", ["", "Documents", "Bytes", "Share"], rows)


def _allowed(kept: pl.DataFrame, allow: Sequence[str]) -> Note:
    if not allow:
        return Note("The recipe allows no licence on top of the open policy.")
    gate = Gate(allow=tuple(allow))
    needing = [name for name in kept["license"].unique() if gate.only_by_allow(name)]
    admitted = kept.filter(pl.col("license").is_in(needing))
    return Note(
        f"On top of the open policy, the recipe allows {', '.join(allow)}. That admits "
        f"{admitted['documents'].sum():,} of the kept documents "
        f"({short_bytes(int(admitted['left'].sum()))})."
    )
