"""Settings of the release that the graph cuts."""

from pydantic import Field

from commonpile.recipe.settings import Settings


class ReleaseSettings(Settings):
    name: str = Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9_-]|\.[A-Za-z0-9])*$", max_length=60)
    """Each version of the inputs is released as `<name>-<digest>`."""
    tokens: int | None = Field(None, ge=1)
    unredacted: bool = False
