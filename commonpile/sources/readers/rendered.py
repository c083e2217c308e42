"""Records whose text must be put together: chats, questions with answers, or nested fields."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
from pydantic import BeforeValidator

from commonpile.documents import Document
from commonpile.errors import CommonpileError
from commonpile.recipe.settings import Settings
from commonpile.sources.formats.chats import ASSISTANT, USER, as_text, turns_of, value_at
from commonpile.sources.formats.record_files import ERROR_KEY, blocks_of, fields_in, format_of
from commonpile.sources.reader import Dump, Reader, Record, UnreadableRecordError

if TYPE_CHECKING:
    import polars as pl

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v)]
Parts = list[tuple[str | None, list[str]]]
"""A speaker and the path of a field, for each part of the text."""

USUAL_CHATS = ("messages", "conversations", "conversation")
USUAL_QUESTIONS = ("question", "problem", "prompt", "instruction", "query", "inputs", "input")
USUAL_ANSWERS = ("response", "solution", "output", "completion", "chosen", "targets", "answer")
_NOT_FOR_TRAINING = re.compile(r"(?i)(^|/)((test|validation|valid|dev)[-./]|dataset_infos?\.json)")
_COLUMNS = ("id", "text", "url", "license", "metadata", "file", "position", "error")


class Fields(Settings):
    """Keys of a record, with dots between levels. The text is the first four, in this order."""

    text: Names = ()
    chat: Names = ()
    question: Names = ()
    answer: Names = ()
    id: str | None = None
    """By default the text's digest, since such sets often repeat a question's id."""
    url: str = "url"
    license: str = "license"
    metadata: Names = ()


class Rendered(Reader):
    expects = "JSON Lines, JSON, CSV or Parquet that is not a test or validation split"

    fields: Fields = Fields()
    files: Names = ("*",)
    skip_files: Names = ()
    """Both are patterns, matched against the end of a file's path."""

    def dumps(self, names: Sequence[str]) -> Iterable[Dump]:
        def matches(name: str, patterns: Sequence[str]) -> bool:
            return any(fnmatchcase(f"/{name}", f"*/{pattern}") for pattern in patterns)

        # A name starts with the folder that the user chose, which may be called anything.
        return [
            Dump((name,))
            for name in names
            if format_of(name) and matches(name, self.files) and not matches(name, self.skip_files)
            if not _NOT_FOR_TRAINING.search(name.partition("/")[2])
        ]

    def records(self, files: Mapping[str, Path], scratch: Path) -> Iterator[Record]:
        ((name, path),) = files.items()
        fields = self.fields
        named = [*(key for _, (key, *_) in self._parts), fields.id or "", fields.url]
        wanted = {key.partition(".")[0] for key in (*named, fields.license, *fields.metadata)}
        plain = next(iter((*fields.text, *fields.answer)), "")
        for number, block in enumerate(blocks_of(path, plain, wanted)):
            if number == 0 and (first := fields_in(block)):
                self._require_fields(path, first)
            yield Record(name, block.position, len(block.lines), block.lines)

    def read(self, records: Sequence[Record]) -> "pl.DataFrame":
        import polars as pl

        from commonpile.sources.rows import ROW_SCHEMA

        rows = [row for record in records for row in self._rows(record)]
        columns = list(zip(*rows, strict=True)) or [()] * len(_COLUMNS)
        table = pl.DataFrame(
            pl.Series(name, values, ROW_SCHEMA[name])
            for name, values in zip(_COLUMNS, columns, strict=True)
        )
        stated = pl.lit(f"the record's `{self.fields.license}` field")
        return table.with_columns(
            evidence=pl.when(pl.col("license").is_not_null()).then(stated),
            authors=pl.lit([], ROW_SCHEMA["authors"]),
        ).match_to_schema(ROW_SCHEMA, missing_columns="insert")

    def parse(self, record: Record) -> Iterable[Document]:
        raise NotImplementedError("records are read a block at a time")

    def _rows(self, block: Record) -> Iterator[tuple[Any, ...]]:
        fields = self.fields
        paths = [(path or "").split(".") for path in (fields.id, fields.url, fields.license)]
        for position, line in enumerate(block.payload.split(b"\n"), block.position):
            if not line or line.isspace():
                continue
            try:
                record = orjson.loads(line)
                text = self._text(record)
                id, url, licence = [_string(value_at(record, path)) for path in paths]
                kept = {name: value_at(record, name.split(".")) for name in fields.metadata}
                yield id, text, url, licence, _string(kept or None), block.file, position, None
            except (UnreadableRecordError, ValueError, TypeError, RecursionError) as error:
                yield None, None, None, None, None, block.file, position, str(error)[:300]

    def _text(self, record: Any) -> str:
        if not isinstance(record, dict) or ERROR_KEY in record:
            problem = value_at(record, [ERROR_KEY])
            raise UnreadableRecordError(problem or "not a record of named fields")
        turns = [
            turn
            for speaker, path in self._parts or _usual_parts(record)
            for turn in turns_of(value_at(record, path), speaker)
        ]
        if not turns:
            raise UnreadableRecordError("it has no text")
        return as_text(turns)

    def _require_fields(self, path: Path, record: dict[str, Any]) -> None:
        """A misspelt answer would otherwise give a corpus of bare questions."""
        if self._parts:
            missing = [f"`{key}` field" for _, (key, *_) in self._parts if key not in record]
        else:
            missing = [] if _usual_parts(record) else ["chat, or question with an answer"]
        if missing:
            raise CommonpileError(
                f"{path} has no {missing[0]}, only {', '.join(list(record)[:20])}. Name the ones "
                'to read, as in `fields = { question = "prompt", answer = "reply" }`.'
            )

    @cached_property
    def _parts(self) -> Parts:
        fields = self.fields
        spoken = ((None, fields.text + fields.chat), (USER, fields.question))
        return [
            (speaker, name.split("."))
            for speaker, names in (*spoken, (ASSISTANT, fields.answer))
            for name in names
        ]


def _usual_parts(record: dict[str, Any]) -> Parts:
    chat, question, answer = (
        next((key for key in keys if record.get(key) not in (None, "", [])), None)
        for keys in (USUAL_CHATS, USUAL_QUESTIONS, USUAL_ANSWERS)
    )
    if chat:
        return [(None, [chat]), (ASSISTANT, ["chosen"])]
    if not (question and answer):
        return []
    asked = ["instruction", "input"] if question == "instruction" else [question]
    return [*((USER, [key]) for key in asked), (ASSISTANT, [answer])]


def _string(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()
