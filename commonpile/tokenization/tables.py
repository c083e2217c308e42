"""Turns a tokenizer.json into the kernel's tables, if the kernel reproduces it exactly."""

import json
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
from numpy.typing import NDArray

from commonpile.digests import digest
from commonpile.files.atomic import replacing
from commonpile.files.cache import cache_folder
from commonpile.store.manifest import Json
from commonpile.tokenization.kernel import Tables
from commonpile.tokenization.merges import NO_MERGE, Merges, pair_table
from commonpile.tokenization.patterns import LLAMA3_PATTERN, character_classes

LAYOUT_VERSION = 1
Arrays = dict[str, NDArray[Any]]

_LLAMA3_SPLIT = {
    "type": "Split",
    "pattern": {"Regex": LLAMA3_PATTERN},
    "behavior": "Isolated",
    "invert": False,
}
_UNSUPPORTED = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")


def prepared_tables(checksum: str, definition: Callable[[], bytes]) -> Tables | None:
    """The tables of the tokenizer.json with this checksum, which is parsed once per user."""
    arrays = _remembered(checksum, lambda: _arrays(json.loads(definition())))
    if not arrays:
        return None
    classes = _remembered("classes", lambda: {"classes": character_classes()})["classes"]
    merges = Merges(*(arrays[name] for name in Merges._fields))
    return Tables(bool(arrays["llama3"]), classes, arrays["cuts"], arrays["lengths"], merges)


def _remembered(key: str, compute: Callable[[], Arrays]) -> Arrays:
    path = cache_folder("tokenizers") / f"{digest(key, LAYOUT_VERSION, version('tokenizers'))}.npz"
    if not path.exists():
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, allow_pickle=False, **compute())
    with np.load(path) as arrays:
        return dict(arrays)


def _byte_symbols() -> list[str]:
    """The character that stands for each byte in a byte-level vocabulary."""
    printable = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    stand_ins = iter(range(0x100, 0x200))
    return [chr(byte if byte in printable else next(stand_ins)) for byte in range(256)]


def _is_byte_level(step: Json, *, use_regex: bool) -> bool:
    found = step.get("type"), step.get("add_prefix_space"), step.get("use_regex", True)
    return found == ("ByteLevel", False, use_regex)


def _pattern(definition: Json) -> str | None:
    step = definition.get("pre_tokenizer") or {}
    match step.get("pretokenizers", [step]):
        case [only] if _is_byte_level(only, use_regex=True):
            return "gpt2"
        case [split, last] if split == _LLAMA3_SPLIT and _is_byte_level(last, use_regex=False):
            return "llama3"
    return None


def _is_reproduced(definition: Json) -> bool:
    model = definition["model"]
    return (
        _pattern(definition) is not None
        and definition.get("normalizer") is None
        and all(token["special"] for token in definition.get("added_tokens", []))
        and model.get("type") == "BPE"
        and not any(model.get(option) for option in _UNSUPPORTED)
        and all(symbol in model["vocab"] for symbol in _byte_symbols())
        and len(set(model["vocab"].values())) == len(model["vocab"])
        and max(len(model["merges"]), *model["vocab"].values()) < NO_MERGE
    )


def _arrays(definition: Json) -> Arrays:
    """`definition` is as the library saves it today, with each merge as a pair."""
    if not _is_reproduced(definition):
        return {}
    vocab, merges = definition["model"]["vocab"], definition["model"]["merges"]
    byte_of = {symbol: byte for byte, symbol in enumerate(_byte_symbols())}
    byte_ranks, cuts = np.full(1 << 16, NO_MERGE, np.uint32), np.ones(1 << 16, np.uint8)
    for rank, (left, right) in enumerate(merges):
        if left[-1:] in byte_of and right[:1] in byte_of:
            junction = byte_of[left[-1]] << 8 | byte_of[right[0]]
            cuts[junction] = 0
            if len(left) == len(right) == 1:
                byte_ranks[junction] = rank
    lengths = np.zeros(max(vocab.values()) + 1, np.uint32)
    lengths[list(vocab.values())] = [len(token) for token in vocab]
    ranks = {(vocab[left], vocab[right]): rank for rank, (left, right) in enumerate(merges)}
    return {
        "llama3": np.array(_pattern(definition) == "llama3"),
        "cuts": cuts,
        "lengths": lengths,
        "byte_ids": np.array([vocab[symbol] for symbol in byte_of], np.uint32),
        "byte_ranks": byte_ranks,
        "pairs": pair_table(ranks),
        "results": np.array([vocab[left + right] for left, right in merges], np.uint32),
    }
