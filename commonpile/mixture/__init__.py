"""Turning probe scores into sampling weights."""
