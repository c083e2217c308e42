"""Finds the titles and stamps that are printed on every page of a scanned book."""

import polars as pl

MAX_HEADER_CHARS = 70
MAX_HEADER_LINES = 6
MIN_REPEATS = 3
MIN_LETTERS = 5
MIN_INTERRUPTING_SHARE = 0.2

_FOLIO = r"(?:[0-9]{1,3}|[ivxl]{1,6})"
_CAPITALS = r"\p{Lu} ?\p{Lu}[^\p{Ll}0-9]*"
_NUMBERED = rf"^(?:{_FOLIO} +{_CAPITALS}|{_CAPITALS} +{_FOLIO})$"
_HEADING = (
    r"(?i)^(?:chap(?:ter)?|book|part|vol(?:ume)?|sec(?:t|tion)?|art(?:icle)?|act|scene|canto|psalm|"
    r"letter|lesson|fig(?:ure)?|table|plate|example|exercise|no)\.? +[0-9ivxlc]+\b"
)


def running_headers(lines: pl.DataFrame) -> pl.Series:
    """Which of reflow's printed lines are headers.

    Repeating is not enough, since headings and speakers' names repeat too. A header stands alone
    and falls in the middle of sentences, or it has a page number.
    """
    row, number, text = pl.col("row"), pl.col("number"), pl.col("text")
    first, last = row.ne_missing(row.shift()), row.ne_missing(row.shift(-1))
    gap_before = first | (number > number.shift() + 1)
    gap_after = last | (number.shift(-1) > number + 1)
    prose = pl.col("full") & (pl.col("unfinished") | pl.col("resumes"))
    lines = lines.with_row_index("place").with_columns(
        alone=gap_before & gap_after & ~prose & (text.str.len_chars() <= MAX_HEADER_CHARS)
    )

    # A text may be one page, which begins in the middle of a sentence.
    body = ~pl.col("alone")
    open_before = pl.when(body).then(pl.col("unfinished") & pl.col("full")).when(first).then(True)
    resumes_after = pl.when(body).then("resumes").when(last).then(False)
    candidates = lines.select(
        "place",
        "row",
        "text",
        "alone",
        interrupts=open_before.forward_fill(MAX_HEADER_LINES)
        & resumes_after.backward_fill(MAX_HEADER_LINES),
    )
    candidates = candidates.filter("alone").with_columns(pl.col("interrupts").fill_null(False))
    candidates = candidates.filter(~text.str.contains(_HEADING)).with_columns(
        numbered=text.str.contains(_NUMBERED),
        title=text.str.replace_all(rf"^{_FOLIO} | {_FOLIO}$|\P{{L}}+", ""),
    )

    interrupts, numbered, same = pl.col("interrupts"), pl.col("numbered"), ("row", "title")
    habitual = (
        (interrupts.sum().over(same) >= MIN_REPEATS)
        & (interrupts.mean().over(same) >= MIN_INTERRUPTING_SHARE)
        & (pl.col("title").str.len_chars() >= MIN_LETTERS)
    )
    paged = numbered & (interrupts | (numbered.sum().over(same) >= MIN_REPEATS))
    page_number = interrupts & text.str.contains("^[0-9]{1,3}$")
    headers = candidates.filter(habitual | paged | page_number)["place"]
    return pl.repeat(False, lines.height, eager=True).scatter(headers, True)
