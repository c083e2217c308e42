"""Takes named fields out of JSON lines as columns, and says which lines are unreadable."""

import json
from collections.abc import Collection, Sequence

import polars as pl

# Polars turns any value into a string, and a lone surrogate into NUL, without complaint.
_MAY_NOT_BE_A_STRING = r"^(\[.*\]|\{.*\}|[-0-9.e+]{1,40}|true|false)$"


def string_columns(lines: bytes, keys: Collection[str]) -> pl.DataFrame:
    """One row for each line that is not blank. Lists and objects come back as JSON."""
    return pl.read_ndjson(lines, schema=dict.fromkeys(keys, pl.String))


def checked_columns(lines: bytes, keys: Collection[str], texts: Sequence[str]) -> pl.DataFrame:
    """As `string_columns`, with `#line` (from 0) and `#error`. The `texts` must be strings."""
    try:
        columns = string_columns(lines, keys)
        if columns.height == lines.count(b"\n") and not _looks_coerced(columns, texts):
            return columns.with_row_index("#line").with_columns(
                pl.lit(None, pl.String).alias("#error")
            )
    except pl.exceptions.PolarsError:
        pass
    numbered = [(number, line) for number, line in enumerate(lines.split(b"\n")) if line.strip()]
    checked = [_check(line, keys, texts) for _, line in numbered]
    columns = string_columns(b"\n".join([*(line for line, _ in checked), b"{}"]), keys)
    return columns.head(len(checked)).with_columns(
        pl.Series("#line", [number for number, _ in numbered], pl.UInt32),
        pl.Series("#error", [error for _, error in checked], pl.String),
    )


def _looks_coerced(columns: pl.DataFrame, texts: Sequence[str]) -> bool:
    has_nul = pl.all().str.contains("\0", literal=True).any()
    not_string = pl.col(texts).str.contains(_MAY_NOT_BE_A_STRING).any()
    return bool(columns.select(pl.any_horizontal(has_nul, not_string)).item())


def _check(line: bytes, keys: Collection[str], texts: Sequence[str]) -> tuple[bytes, str | None]:
    """The line in a form that Polars reads rightly, and why it is unreadable, if it is."""
    try:
        # Python writes NaN for a missing value; a byte-order mark survives joining files.
        record = json.loads(line.decode("utf-8-sig"), parse_constant=lambda _: None)
        if not isinstance(record, dict):
            return b"{}", f"not a record of named fields: {str(record)[:60]}"
        if any(not isinstance(record.get(key), str | None) for key in texts):
            return b"{}", "the text field is not a string"
        wanted = {key: value for key, value in record.items() if key in keys}
        return json.dumps(wanted, ensure_ascii=False).encode(), None
    except UnicodeError:
        return b"{}", "not valid UTF-8"
    except RecursionError:
        return b"{}", "nested too deeply"
    except ValueError as error:
        return b"{}", f"not valid JSON: {getattr(error, 'msg', error)}"
