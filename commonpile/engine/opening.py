"""Chooses the engine."""

import os
from importlib.util import find_spec

from commonpile.engine.engine import Engine
from commonpile.engine.local import LocalEngine
from commonpile.environment import ENGINE_VARIABLE
from commonpile.errors import CommonpileError, suggest


def open_engine(workers: int | None = None) -> Engine:
    """Its tasks may run on other machines: work on this one's files needs a LocalEngine."""
    name = os.environ.get(ENGINE_VARIABLE) or "local"
    if name == "local":
        return LocalEngine(workers)
    if name != "ray":
        raise CommonpileError(f"{ENGINE_VARIABLE} is '{name}'. {suggest(name, ['local', 'ray'])}")
    if not find_spec("ray"):
        raise CommonpileError(f"{ENGINE_VARIABLE}=ray needs Ray. Run `pip install ray`.")
    from commonpile.engine.ray_engine import RayEngine

    return RayEngine(workers)
