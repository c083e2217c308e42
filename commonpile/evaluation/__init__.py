"""Scoring models. Imports without Dagster or Polars."""
