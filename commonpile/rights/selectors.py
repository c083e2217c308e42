"""How a person names documents: by id, URL, domain or author, spelt in any usual way.

All requests of a kind are matched in one pass, since a register may hold thousands.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import polars as pl

from commonpile.errors import CommonpileError
from commonpile.filters.disclosure import digests_shown
from commonpile.text.hashing import hash64
from commonpile.text.urls import canonical_url, host_of

Kind = Literal["id", "url", "domain", "author"]
Matcher = Callable[[pl.DataFrame, pl.DataFrame], pl.DataFrame]
"""From requests (`number`, `value`) and a column with its `row`, to pairs of `row` and `number`."""

_ROW, _NUMBER, _VALUE = pl.col("row"), pl.col("number"), pl.col("value")
_VALUE_HOST = host_of(_VALUE.str.strip_chars().str.strip_prefix("*").str.strip_prefix("."))


def first_naming(requests: Sequence[tuple[Kind, str]], source: str) -> pl.Expr:
    """For a table of `source` with id, url and authors: the first request that names each row."""
    matchers: dict[str, tuple[str, Matcher]] = {
        "id": ("id", partial(_by_id, source)),
        "url": ("url", _by_url),
        "domain": ("url", _by_domain),
        "author": ("authors", _by_author),
    }
    table = pl.DataFrame(requests, {"kind": pl.String, "value": pl.String}, orient="row")
    numbers = [pl.lit(None, pl.UInt32)]
    for (kind,), own in table.with_row_index("number").group_by("kind"):
        column, matcher = matchers[kind]
        first = partial(_first, matcher, own.drop("kind"))
        numbers.append(pl.col(column).map_batches(first, pl.UInt32, is_elementwise=True))
    return pl.min_horizontal(numbers)


def require_specific(kind: Kind, value: str) -> None:
    if not value.strip():
        raise CommonpileError(f"The {kind} to take down is empty.")
    host = pl.DataFrame({"value": [value]}).select(_VALUE_HOST).item()
    if kind in ("url", "domain") and not re.fullmatch(r"[\w.:\[\]-]+", host):
        raise CommonpileError(f"'{value}' names no host. Write it like example.org.")


def _first(matcher: Matcher, requests: pl.DataFrame, column: pl.Series) -> pl.Series:
    pairs = matcher(requests, column.to_frame().with_row_index("row"))
    first = pairs.group_by("row").agg(_NUMBER.min())
    return requests["number"].clear(len(column)).scatter(first["row"], first["number"])


def _by_id(source: str, requests: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    spellings = pl.concat([requests, requests.with_columns(_VALUE.str.strip_prefix(f"{source}:"))])
    pairs = [rows.join(spellings, left_on="id", right_on="value")]
    public = requests.select("number", digest=digests_shown(requests["value"])).drop_nulls()
    if public.height:
        pairs.append(rows.with_columns(digest=hash64(rows["id"])).join(public, "digest"))
    return pl.concat(each.select("row", "number") for each in pairs)


def _by_url(requests: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    fragment = r"#(.+)"  # it counts if both sides have one
    wanted = requests.select(
        "number", plain=canonical_url(_VALUE), asked=_VALUE.str.strip_chars().str.extract(fragment)
    )
    near = _urls_with_words(rows, wanted["plain"]).with_columns(plain=canonical_url(pl.col("url")))
    is_same_place = pl.col("url").str.extract(fragment) == pl.col("asked")
    return near.join(wanted, "plain").filter(is_same_place.fill_null(True))


def _by_domain(requests: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    wanted = requests.select("number", key=pl.format(".{}/", _VALUE_HOST))
    hosts = _urls_with_words(rows, wanted["key"]).select(
        "row", text=pl.format(".{}/", host_of(pl.col("url")))
    )
    return _holding_keys(hosts, wanted)


def _by_author(requests: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    credit = pl.col("authors")
    credits = rows.explode("authors").drop_nulls().group_by(credit).agg(_ROW)
    credits = credits.select("row", plain=_plain_name(credit), lower=credit.str.to_lowercase())
    names = requests.select(_plain_name(_VALUE)).to_series()
    longest = (max(_words(name), key=len, default="") for name in names)
    wanted = requests.select("number", name=names, key=pl.Series(longest, dtype=pl.String))
    near = _holding_keys(credits.with_columns(text=pl.concat_str("plain", "lower")), wanted)
    pairs = [near.clear()]
    for (name,), own in near.group_by("name"):
        has_address = own["lower"].str.contains(f"<{name}>", literal=True)
        pairs.append(own.filter(own["plain"].str.contains(_spellings(name)) | has_address))
    return pl.concat(pairs).select("row", "number").explode("row")


def _holding_keys(rows: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """Joins each row to the requests whose `key` lies in its `text`."""
    keys = pl.col("text").str.extract_many(wanted["key"].unique().to_list(), overlapping=True)
    return rows.with_columns(key=keys.list.unique()).explode("key").join(wanted, "key")


def _urls_with_words(rows: pl.DataFrame, wanted: pl.Series) -> pl.DataFrame:
    """Most URLs lack one of the words, which is far quicker to find than to parse them."""
    words = [sorted(re.findall(r"[A-Za-z0-9]+", each), key=str.isalpha) or [""] for each in wanted]
    for turn in range(max(map(len, words))):
        one_of_each = ["%", *{own[turn % len(own)] for own in words}]
        rows = rows.filter(rows["url"].str.contains_any(one_of_each, ascii_case_insensitive=True))
    return rows


def _words(name: str) -> list[str]:
    """With the surname last."""
    surname, _, given = name.partition(", ")
    return f"{given} {surname}".split()


def _spellings(name: str) -> str:
    """A pattern for the name alone, in a list of names, or surname first as catalogues have it.

    A single word must be the whole name, since it is a part of too many others.
    """
    words = [pl.escape_regex(word) for word in _words(name)]
    if len(words) < 2:
        return f"^{pl.escape_regex(name)}$"
    natural = " ".join(words)
    inverted = "|".join(
        f"{' '.join(words[cut:])}, {' '.join(words[:cut])}" for cut in range(1, len(words))
    )
    start = "^|[;&] ?| and "
    return rf"(?:(?:{start}|, ?){natural}|(?:{start})(?:{inverted}))\.?(?:$| ?[,;&(<]| and )"


def _plain_name(name: pl.Expr) -> pl.Expr:
    """Without letter case, extra spaces, or an address in angle brackets."""
    bare = name.str.replace(r"(\S)\s*<[^<>]*>\s*$", "$1").str.normalize("NFKC")
    return bare.str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars()
