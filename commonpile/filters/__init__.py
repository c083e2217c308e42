"""Filters over batches of documents."""
