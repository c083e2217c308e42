"""Other cores of this machine, for the part of a large dump that comes before its records."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]

WORTH_PROCESSES_BYTES = 10_000_000


def cores_for(paths: Iterable[Path], cores: int) -> int:
    from commonpile.engine.local import usable_cores

    is_large = cores > 1 and sum(path.stat().st_size for path in paths) > WORTH_PROCESSES_BYTES
    return min(cores, usable_cores()) if is_large else 1


@contextmanager
def map_on(cores: int) -> Iterator[Map]:
    """`map`, in that many processes."""
    from commonpile.engine.local import LocalEngine

    if cores == 1:
        yield map
        return
    with closing(LocalEngine(cores)) as engine:
        yield partial(engine.map, label="joining", holds_gil=True)
