"""Takes documents down, and erases them from the store and its releases."""
