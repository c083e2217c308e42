"""The Common Pile's released sets: Dolma records, whose fields differ a little by source."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from commonpile.sources.formats.field_names import USUAL_PLACES, Paths
from commonpile.sources.reader import Record
from commonpile.sources.readers.documents import Documents

if TYPE_CHECKING:
    import polars as pl

# Tried before the usual places.
_PLACES = {
    "cccc": {"url": ["metadata.warc_url"]},
    "library_of_congress": {"url": ["metadata.item_url"], "created": ["metadata.year"]},
    "pre_1929_books": {
        "url": ["metadata.ia_url", "metadata.hathi_url"],
        "created": ["metadata.year"],
    },
    "regulations": {"authors": ["metadata.agency"]},
    "wikiteam": {"url": ["metadata.url", "metadata.dump_url"]},
    "youtube": {"authors": ["channel_id", "metadata.channel_id"]},
}


class Released(Documents):
    expects = "a released Common Pile set's .json.gz or .jsonl.gz files"

    source: str
    """The paper's name for the source."""
    filtered: bool = False

    def needs_processes(self, names: Iterable[str]) -> bool:
        return self.source == "stackv2" and not self.filtered  # its web pages are converted

    def read(self, records: Sequence[Record]) -> "pl.DataFrame":
        from commonpile.sources.formats.released_rows import mended

        return mended(super().read(records), self.source, self.filtered)

    @cached_property
    def _paths(self) -> Paths:
        own = _PLACES.get(self.source, {})
        return {field: [*own.get(field, ()), *usual] for field, usual in USUAL_PLACES.items()}
