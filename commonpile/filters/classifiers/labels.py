"""Finds the labels that a setting names among a model's."""

from collections.abc import Sequence

from commonpile.errors import CommonpileError, suggest

LABEL_PREFIX = "__label__"


def label_indexes(known: list[str], wanted: Sequence[str], model: str, setting: str) -> list[int]:
    names = dict.fromkeys(name.removeprefix(LABEL_PREFIX) for name in wanted)
    for name in names:
        if name not in known:
            raise CommonpileError(
                f"`{setting}` names '{name}', which is no label of {model}. {suggest(name, known)}"
            )
    return [known.index(name) for name in names]
