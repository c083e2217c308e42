"""What counts as a phone number: a distinctive layout, or any layout after a word like "Tel"."""

import polars as pl

from commonpile.filters.redaction.detector import Detector, after, before, match
from commonpile.filters.redaction.spans import Runs

PLACEHOLDER = "<PHONE_NUMBER>"

# The bytes past ASCII spell the no-break space, the typeset hyphens and the en dash.
_RUNS = Runs("0123456789", " +-./()\xa0‐‑‒–".encode(), 7, 7)
_DASH = "[-‐‑‒–]"
_GAP = "[-‐‑‒–. \xa0]"
_NORTH_AMERICAN = (
    rf"(?:\+?1{_GAP}?)?(?:\([0-9]{{3}}\){_GAP}?|[0-9]{{3}}(?:{_GAP}|/))[0-9]{{3}}{_GAP}[0-9]{{4}}"
)
_INTERNATIONAL = rf"(?:\(\+[1-9][0-9]{{0,2}}\)|\+[1-9][0-9]*)(?:{_GAP}?\([0-9]{{1,4}}\) ?[0-9]+|{_GAP}[0-9]+){{0,5}}"
_NATIONAL = (
    r"\(0[1-9][0-9]{0,3}\) ?[0-9]{3,4}[ -]?[0-9]{3,4}"
    r"|0[1-9](?:[0-9] [0-9]{4}|[0-9]{2} [0-9]{3}) [0-9]{4}"
)

_named = before(
    r"(?i-u)(?:\b|_)(?:tel|tele?fon[eo]?|(?:tele|cell)?phone|(?:tele)?fax|mobile|whatsapp|hotline)"
    r"(?:[ _]?(?:number|no|nr|#))?(?: is| at| on)?[.:=\s\x22'*]*$"
    r"|\b(?:call|dial|text|reach|contact)(?: (?:me|us|him|her|them))?(?: at| on)? $"
)
_other_number = before(
    r"(?i-u)\b(?:isbn(?:-1[03])?|issn|doi|pp?|pages?|serial|part|order|invoice|patent|case|docket|"
    r"model|version|id|sku|no)(?: number| no)?[.:#\s\x22]*$|\b10\.[0-9]{4,5}/[!-~]*$"
)
_whole = ~before(r"[A-Za-z0-9_]$|[0-9][.,:]$|[A-Za-z0-9]-$") | (
    before(r"[0-9]{4},$") & ~match(r"\.")
)
_whole &= ~after(r"^(?:[A-Za-wyz0-9_%]|x[^0-9]|[-.:][0-9])")
_in_a_table = before(r"[0-9] +$") | after(r"^ +[0-9]")
_digits = pl.col("match").str.count_matches("[0-9]")
_date = match(
    r"^(?:(?:19|20)[0-9]{2}[-./][01]?[0-9][-./]|[0-3]?[0-9][-./][0-3]?[0-9][-./](?:19|20))"
)

_distinctive = (
    pl.when(match(r"^\(?\+"))
    .then(
        _digits.is_between(10, 15)
        & match(r"^\(?\+(?:[1-9][0-9]{0,2}[^0-9]|1[2-9][0-9]{9}$|[2-9][0-9]{10,12}$)")
        & ~match(r"^\+[0-9]+\.[0-9]+(?:$|[^.0-9])")
        & ~before(r"[)\]]$")
    )
    .when(match(r"^[0-9 ]+$"))
    .then(match(r"^0|^(?:1 )?(?:800|555) | 555 ") & ~_in_a_table)
    .otherwise(~match(r"^[0-9]{3}(?:\.[0-9]{3}[^.]|[^.0-9][0-9]{3}\.| [0-9]{3}–|–[0-9]{3} )"))
)

DETECTORS = (
    Detector(
        PLACEHOLDER,
        _RUNS,
        rf"{_NORTH_AMERICAN}|{_INTERNATIONAL}|{_NATIONAL}|555{_DASH}[0-9]{{4}}",
        _whole & _digits.is_between(7, 15) & (_named | _distinctive & ~_other_number),
    ),
    Detector(
        PLACEHOLDER,
        _RUNS,
        rf"\+?(?:\([0-9]+\) ?)?[0-9]+(?:(?:{_GAP}|/| ?\([0-9]+\) ?)[0-9]+)*",
        _named & _whole & _digits.is_between(7, 15) & ~_date & ~match(r"^[0-9]+\.[0-9]+$"),
    ),
)
