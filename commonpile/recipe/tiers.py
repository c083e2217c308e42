"""Licence tiers, and the settings that place a source's documents in them."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

_Name = Literal["1", "2a", "2b", "3"]
Tier = Annotated[_Name, BeforeValidator(str)]
"""`tier = 3` is as good as `tier = "3"`."""
TIERS: tuple[str, ...] = get_args(_Name)
"""The safest first, which is also their order as strings."""
