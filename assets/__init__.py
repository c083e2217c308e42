"""The asset graph: keys, edges and one call into the library for each step."""
