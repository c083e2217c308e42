"""The user's cache: downloads and prepared models, shared by all stores."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get("COMMONPILE_CACHE") or platformdirs.user_cache_dir("commonpile"))
    (folder / name).mkdir(parents=True, exist_ok=True)
    return folder / name
