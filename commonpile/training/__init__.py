"""Sampling and training. Imports without Dagster or Polars."""
