"""Settings of the tokenizer."""

from commonpile.recipe.settings import Settings


class TokenizerSettings(Settings):
    pretrained: str | None = None
    vocab_size: int = 4096
