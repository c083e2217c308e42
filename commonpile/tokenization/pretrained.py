"""Takes a pretrained tokenizer into the store."""

import json
from pathlib import Path

from tokenizers import Tokenizer, models

from commonpile.errors import CommonpileError
from commonpile.files.locations import local_copy
from commonpile.recipe.settings import Location
from commonpile.store.manifest import Json, Result
from commonpile.store.store import Store
from commonpile.tokenization.saving import save_tokenizer

DEFINITION, CONFIG = "tokenizer.json", "tokenizer_config.json"
USUAL_NAMES = {
    "eos_token": ("<|end_of_text|>", "<|endoftext|>", "</s>", "<eos>", "[EOS]", "[SEP]"),
    "bos_token": ("<|begin_of_text|>", "<s>", "<bos>", "[BOS]", "[CLS]"),
}
ADDED_END = "<|endoftext|>"


def import_tokenizer(store: Store, name: str, setting: str) -> Result:
    """`name` is a Location or a Hub id, and `setting` is where the recipe gives it."""
    definition, config = (
        _local_files(name, setting) if isinstance(name, Location) else _hub_files(name, setting)
    )
    try:
        tokenizer = Tokenizer.from_str(definition.read_text("utf-8-sig"))
        options = dict(json.loads(config.read_bytes())) if config else {}
    except Exception as error:  # the library raises no narrower type
        raise CommonpileError(
            f"{name} could not be read as a tokenizer ({error}). Point `{setting}` at a "
            f"{DEFINITION}, a folder that holds one, or a Hub id."
        ) from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    if isinstance(tokenizer.model, models.BPE):
        tokenizer.model.dropout = None
    special = {t.content for t in tokenizer.get_added_tokens_decoder().values() if t.special}
    eos = _token_for("eos_token", options, special) or ADDED_END
    bos = _token_for("bos_token", options, special) or eos
    # Marked as special, so that no document's text can be encoded as a boundary.
    tokenizer.add_special_tokens(sorted({bos, eos} - special))
    return save_tokenizer(store, tokenizer, {"bos_token": bos, "eos_token": eos})


def _token_for(role: str, options: Json, special: set[str]) -> str | None:
    if stated := options.get(role):
        return stated["content"] if isinstance(stated, dict) else stated
    return next((name for name in USUAL_NAMES[role] if name in special), None)


def _local_files(location: Location, setting: str) -> tuple[Path, Path | None]:
    path = local_copy(location, setting)
    if not path.is_dir():
        return path, None
    return path / DEFINITION, path / CONFIG if (path / CONFIG).exists() else None


def _hub_files(repository: str, setting: str) -> tuple[Path, Path | None]:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    try:
        definition = Path(hf_hub_download(repository, DEFINITION))
        try:
            return definition, Path(hf_hub_download(repository, CONFIG))
        except EntryNotFoundError:
            return definition, None
    except Exception as error:  # the Hub's, the HTTP client's and the disk's
        raise CommonpileError(
            f"`{setting}` is '{repository}', which is no file beside the recipe, and its "
            f"{DEFINITION} could not be fetched from the Hub ({type(error).__name__}). Check the "
            f"name and the connection, or point `{setting}` at a local copy."
        ) from None
