"""One self-contained HTML page about whatever a store holds."""
