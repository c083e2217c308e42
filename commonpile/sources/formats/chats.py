"""Chat and question-and-answer records as plain text."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from commonpile.sources.reader import UnreadableRecordError

USER, ASSISTANT = "User", "Assistant"
_SPEAKERS = {"human": USER, "gpt": ASSISTANT, "bot": ASSISTANT, "model": ASSISTANT}


def value_at(record: Any, path: Sequence[str]) -> Any:
    """A number picks from a list, and a string that holds JSON is looked into."""
    for key in path:
        if isinstance(record, str) and record[:1] in ("{", "["):
            record = orjson.loads(record)
        if isinstance(record, dict):
            record = record.get(key)
        elif isinstance(record, list) and key.isdecimal() and int(key) < len(record):
            record = record[int(key)]
        else:
            return None
    return record


def turns_of(value: Any, speaker: str | None) -> Iterator[tuple[str | None, str]]:
    """Who says what, in a string, a message or a list of either. Blank turns are left out."""
    if isinstance(value, str):
        if value and not value.isspace():
            yield speaker, value
    elif isinstance(value, list):
        for part in value:
            yield from turns_of(part, speaker)
    elif isinstance(value, dict):
        if role := value.get("role") or value.get("from"):
            speaker = _SPEAKERS.get(str(role).lower()) or str(role).capitalize()
        key = next((key for key in ("content", "value", "text") if key in value), None)
        if key is None:
            raise UnreadableRecordError("a message has no `content`, `value` or `text`")
        yield from turns_of(value.get("reasoning_content"), speaker)
        yield from turns_of(value[key], speaker)
    elif value is not None:
        yield speaker, str(value)


def as_text(turns: Sequence[tuple[str | None, str]]) -> str:
    """A speaker is named where it changes."""
    parts, last = [], None
    for speaker, said in turns:
        parts.append(said if speaker in (None, last) else f"{speaker}: {said.strip()}")
        last = speaker
    return "\n\n".join(parts)
