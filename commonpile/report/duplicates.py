"""Which sources duplicate which."""

import polars as pl

from commonpile.quantities import percent, short_bytes
from commonpile.report.blocks import Chart, Note, Section, Table
from commonpile.report.charts import DROPPED, label, named_axis
from commonpile.report.outcomes import totals

LISTED_PAIRS = 15
LABELLED_CELLS = 10


def duplicates_section(outcomes: pl.DataFrame) -> Section:
    copies = outcomes.filter(pl.col("partner_source").is_not_null())
    pairs = totals(copies, "source", "partner_source")
    read = dict(totals(outcomes, "source").select("source", "documents").iter_rows())
    rows = [
        [source, keeper, f"{count:,}", percent(count / read[source]), short_bytes(size)]
        for source, keeper, count, size, _ in pairs.head(LISTED_PAIRS).iter_rows()
    ]
    headings = ["Copies in", "Original in", "Documents", "Of source", "Bytes"]
    return Section(
        "Duplicates",
        "The earlier source keeps its copy. A source can also repeat itself.",
        [_heatmap(pairs), Table("Largest overlaps", headings, rows, words=2)]
        if rows
        else [Note("No document was dropped as a copy of another.")],
    )


def _heatmap(pairs: pl.DataFrame) -> Chart:
    sources, keepers = sorted(set(pairs["source"])), sorted(set(pairs["partner_source"]))
    counts = {(source, keeper): count for source, keeper, count, *_ in pairs.iter_rows()}
    trace = {
        "type": "heatmap",
        "z": [[counts.get((source, keeper)) for keeper in keepers] for source in sources],
        "text": [[label(f"{a} copies {b}", 80) for b in keepers] for a in sources],
        "hovertemplate": "%{text}: %{z:,}<extra></extra>",
        "hoverongaps": False,
        "texttemplate": "%{z:,}" if len(keepers) <= LABELLED_CELLS else "",
        "colorscale": [[0, "#fbe3d8"], [1, DROPPED]],
        "zmin": 0,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    layout = {
        "xaxis": named_axis(keepers, title={"text": "original in"}),
        "yaxis": named_axis(sources, title={"text": "copies in"}, autorange="reversed"),
    }
    return Chart("Documents dropped as copies", [trace], layout, min(720, 140 + 36 * len(sources)))
