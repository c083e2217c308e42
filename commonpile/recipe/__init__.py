"""Typed settings and the presets."""
