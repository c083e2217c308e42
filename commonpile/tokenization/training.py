"""Trains a byte-level BPE tokenizer with Comma's settings, and all 256 bytes pre-loaded."""

from collections.abc import Iterable

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from commonpile.tokenization.patterns import LLAMA3_PATTERN

ROLES = {
    "pad_token": "<pad>",
    "unk_token": "<unk>",
    "bos_token": "<|begin_of_text|>",
    "eos_token": "<|end_of_text|>",
}


def train_bpe(batches: Iterable[list[str]], vocab_size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(LLAMA3_PATTERN), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=2,
        max_token_length=30,
        special_tokens=list(ROLES.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(batches, trainer)
    bos = ROLES["bos_token"]  # prompts start as training documents do
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{bos} $A", f"{bos} $A {bos} $B", [(bos, tokenizer.token_to_id(bos))]
    )
    return tokenizer
