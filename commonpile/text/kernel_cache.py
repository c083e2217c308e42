"""Keeps compiled kernels on disk, and loads them without setting up numba's compiler."""

from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """numba's own first imports all that it can compile, and SciPy: 0.25 s in each process.

        A kernel that uses numba's `sum`, `max` or `searchsorted` of an array still brings SciPy.
        """
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            try:
                return self._load_overload(sig, target_context)
            except (ImportError, AttributeError):  # left by a version with its types elsewhere
                self.flush()
        return None


def cached_njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """As `njit(cache=True, nogil=True)`."""

    def compile_once(function: Callable[..., Any]) -> Any:
        dispatcher: Any = njit(nogil=True, **options)(function)
        dispatcher._cache = _Cache(function)
        return dispatcher

    return compile_once
