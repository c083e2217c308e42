"""Turns the lines of a scanned page back into paragraphs."""

import polars as pl
from pydantic import Field

from commonpile.filters.filter import Filter, Outcome
from commonpile.filters.lines import join_lines, split_lines
from commonpile.filters.running_headers import running_headers
from commonpile.filters.verdicts import rewritten

_HYPHENS = ["-", "‐", "¬", "\xad"]
_COMPOUND = r"(?i-u)\b(?:self|well|half|(?:twen|thir|for|fif|six|seven|eigh|nine)ty)-$"


class Reflow(Filter):
    min_lines: int = Field(3, ge=1)
    """A block is rejoined if it has this many full lines."""
    line_chars: int = Field(30, ge=0)
    """A line is full if it is longer than this."""
    headers: bool = True

    def apply(self, batch: pl.DataFrame) -> Outcome:
        lines = self._printed_lines(batch["text"])
        if self.headers:
            lines = lines.filter(~running_headers(lines))
        texts = join_lines(lines["row"], self._rejoined(lines), batch.height)
        return rewritten(batch["text"], texts)

    def _printed_lines(self, texts: pl.Series) -> pl.DataFrame:
        """The lines that are not blank, and what can be told of each on its own."""
        text = pl.col("text")
        lines = split_lines(texts).with_row_index("number")
        lines = lines.with_columns(text=pl.col("line").str.strip_chars()).filter(text != "")
        return lines.with_columns(
            full=text.str.len_chars() > self.line_chars,
            unfinished=text.str.tail(1).str.contains(r"[\p{Ll},\-‐¬\xad]"),
            resumes=text.str.head(1).str.contains(r"\p{Ll}"),
        )

    def _rejoined(self, lines: pl.DataFrame) -> pl.Series:
        """Each line with what follows it: nothing, a space, a line break or a blank line."""
        text, full = pl.col("text"), pl.col("full")
        lines = lines.with_columns(
            last=pl.col("row").ne_missing(pl.col("row").shift(-1)),
            gap=pl.col("number").shift(-1) > pl.col("number") + 1,
            runs_on=pl.col("unfinished") & pl.col("resumes").shift(-1),
            hyphen=text.str.tail(1).is_in(_HYPHENS)
            & text.str.tail(2).str.head(1).str.contains(r"\p{L}"),
        )
        # Page breaks and scanners leave blank lines in the middle of sentences.
        parted = pl.col("last") | pl.col("gap") & ~(pl.col("runs_on") & (full | pl.col("hyphen")))
        lines = lines.with_columns(parted=parted, block=parted.shift(fill_value=False).cum_sum())
        split_word = pl.col("hyphen") & pl.col("runs_on")
        wrapped = full & (full.sum().over("block") >= self.min_lines)
        lines = lines.with_columns(joined=~pl.col("parted") & (wrapped | split_word))

        joined = pl.col("joined")
        kept = pl.when(joined.shift()).then(text).otherwise(pl.col("line").str.strip_chars_end())
        return lines.select(
            pl.when(joined & split_word & ~text.str.contains(_COMPOUND))
            .then(kept.str.head(-1))
            .otherwise(kept)
            + pl.when(pl.col("last") | joined & pl.col("hyphen"))
            .then(pl.lit(""))
            .when(joined)
            .then(pl.lit(" "))
            .when("gap")
            .then(pl.lit("\n\n"))
            .otherwise(pl.lit("\n"))
        ).to_series()
