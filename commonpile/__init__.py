"""An openly licensed pre-training corpus, and the models trained on it."""
