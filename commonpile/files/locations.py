"""The files that settings name: models, lists and the like."""

from collections.abc import Callable
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from commonpile.errors import CommonpileError
from commonpile.files.checksums import remembered_sha256_of
from commonpile.recipe.settings import Location


def local_copy(location: Location, setting: str) -> Path:
    """The file on this machine, downloaded once if remote. Errors name the recipe's `setting`."""
    if location.is_remote:
        from commonpile.files.remote import download_once

        return download_once(location, setting)
    if not Path(location).exists():
        raise CommonpileError(f"{location} does not exist. Point `{setting}` at the file.")
    return Path(location)


def as_json(settings: object, location: Callable[[Location], str] = str) -> object:
    """Settings as plain JSON values, with each Location passed through `location`."""
    match settings:
        case Location():
            return location(settings)
        case BaseModel():
            return as_json(dict(settings), location)
        case dict():
            return {str(key): as_json(value, location) for key, value in settings.items()}
        case list() | tuple():
            return [as_json(value, location) for value in settings]
        case date():
            return settings.isoformat()
        case set() | frozenset():
            return sorted(settings)
    return settings


def fingerprint(settings: object) -> object:
    """Settings as part of a key: a local file stands for its content, a URL for itself."""
    return as_json(settings, _content)


def _content(location: Location) -> str:
    path = Path(location)
    if location.is_remote or not path.exists():
        return str(location)
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    return ",".join(remembered_sha256_of(file) for file in files if file.is_file())
