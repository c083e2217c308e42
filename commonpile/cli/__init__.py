"""Thin commands over the graph and the library."""
