"""Training a tokenizer, and encoding shards with it."""
