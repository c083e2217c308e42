"""What holds for every filter that rewrites text, on any text."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commonpile.filters.noise import Noise
from commonpile.filters.repeated_edges import RepeatedEdges
from commonpile.filters.repeated_sentences import RepeatedSentences
from commonpile.filters.toxicity import Toxicity
from tests.filters.batches import batch_of
from tests.filters.fasttext_models import write_word_model

PIECES = ["The same line. ", "Vile words! ", "Menu\n", "\n", "\r\n", " ", "|", "中。", "é", "\0"]
PIECES += ["&amp;", ".[1]", "https://example.org/a "]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12).map("".join)


@pytest.fixture(scope="module")
def filters(tmp_path_factory):
    model = write_word_model(
        tmp_path_factory.mktemp("model") / "vile.bin", {"Vile": 50, "The": -50}
    )
    edges = RepeatedEdges()
    keys = edges.line_keys(batch_of("Menu\nMenu")).ravel()
    return {
        "noise": Noise(max_line_repeats=1),
        "clean_up": Noise(clean_up=True),
        "repeated_edges": edges.knowing(keys[keys != 0]),
        "repeated_sentences": RepeatedSentences(min_bytes=1),
        "toxicity": Toxicity.from_table({"models": [model], "threshold": 0.6}),
    }


def results(stage, documents):
    batch = batch_of(*documents)
    outcome = stage.apply(batch)
    return list(zip(outcome.changes.get("text", batch["text"]), outcome.value, strict=True))


@pytest.mark.parametrize(
    "name", ["noise", "clean_up", "repeated_edges", "repeated_sentences", "toxicity"]
)
@given(documents=st.lists(texts, min_size=1, max_size=3))
@settings(max_examples=30)
def test_a_text_only_loses_characters_whatever_its_batch(filters, name, documents):
    together = results(filters[name], documents)
    assert together == [results(filters[name], [text])[0] for text in documents]
    for text, (result, _) in zip(documents, together, strict=True):
        remaining = iter(text)
        assert all(character in remaining for character in result.replace("[URL]", ""))
