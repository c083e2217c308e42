"""How a person names documents: by id, URL, domain or author, spelt in any usual way."""

import re
from typing import Literal

import polars as pl

from commonpile.errors import CommonpileError
from commonpile.filters.disclosure import named_by
from commonpile.text.urls import canonical_url, host_of

Kind = Literal["id", "url", "domain", "author"]


def selector(kind: Kind, value: str, source: str) -> pl.Expr:
    """True for the matching rows of a table of `source` that has id, url and authors."""
    match kind:
        case "id":
            return pl.col("id").is_in([value, value.removeprefix(f"{source}:")]) | named_by(value)
        case "url":
            plain = pl.select(canonical_url(pl.lit(value))).item()
            is_there = canonical_url(pl.col("url")) == plain
            if fragment := value.strip().partition("#")[2]:  # it counts if both sides have one
                is_there &= pl.col("url").str.extract(r"#(.+)").fill_null(fragment) == fragment
            return _among_urls_with_words(plain, is_there)
        case "domain":
            domain = _host(value)
            is_within = ("." + host_of(pl.col("url"))).str.ends_with(f".{domain}")
            return _among_urls_with_words(domain, is_within)
        case "author":
            name = pl.select(_plain_name(pl.lit(value))).item()
            address = pl.element().str.to_lowercase().str.contains(f"<{name}>", literal=True)
            is_theirs = _plain_name(pl.element()).str.contains(_spellings(name)) | address
            return pl.col("authors").list.eval(is_theirs).list.any().fill_null(False)


def require_specific(kind: Kind, value: str) -> None:
    if not value.strip():
        raise CommonpileError(f"The {kind} to take down is empty.")
    if kind in ("url", "domain") and not re.fullmatch(r"[\w.:\[\]-]+", _host(value)):
        raise CommonpileError(f"'{value}' names no host. Write it like example.org.")


def _host(value: str) -> str:
    return pl.select(host_of(pl.lit(value.strip().removeprefix("*").removeprefix(".")))).item()


def _among_urls_with_words(wanted: str, test: pl.Expr) -> pl.Expr:
    """Most URLs lack one of the words, which is far quicker to find than to parse them."""

    def matching(urls: pl.Series) -> pl.Series:
        near, none = urls.to_frame("url").with_row_index(), pl.repeat(False, len(urls), eager=True)
        for word in sorted(re.findall(r"[A-Za-z0-9]+", wanted), key=str.isalpha):
            near = near.filter(
                near["url"].str.contains_any([word, "%"], ascii_case_insensitive=True)
            )
            if near.is_empty():
                return none
        return none.scatter(near.filter(test)["index"], True)

    return pl.col("url").map_batches(matching, pl.Boolean, is_elementwise=True)


def _spellings(name: str) -> str:
    """A pattern for the name alone, in a list of names, or surname first as catalogues have it.

    A single word must be the whole name, since it is a part of too many others.
    """
    surname, _, given = name.partition(", ")
    words = [pl.escape_regex(word) for word in f"{given} {surname}".split()]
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
