"""The environment variables that commands and Dagster's own tools share."""

RECIPE_VARIABLE = "COMMONPILE_RECIPE"
STORE_VARIABLE = "COMMONPILE_STORE"
WORKERS_VARIABLE = "COMMONPILE_WORKERS"
DEFAULT_STORE = ".commonpile"
