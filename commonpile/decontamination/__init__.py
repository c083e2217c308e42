"""Keeps benchmark items out of the corpus, and reports where they were found."""
