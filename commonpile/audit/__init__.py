"""Queries over the store: what is in the corpus, and why."""
