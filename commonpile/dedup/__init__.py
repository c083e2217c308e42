"""Passes that find duplicates across shards and write verdicts."""
