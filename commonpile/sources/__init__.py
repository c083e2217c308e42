"""The source interface, and one reader per source or format."""
