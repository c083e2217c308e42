"""Ways to list what an upstream offers, shared by readers."""
