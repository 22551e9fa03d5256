"""Numba's compiler, with a cache whose loss costs only time."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


class _SummedEntries(CompileResultCacheImpl):
    """Entries with a checksum, as Numba would run damaged machine code."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, entry: tuple[int, bytes]) -> Any:
        checksum, content = entry
        sound = zlib.crc32(content) == checksum
        return super().rebuild(context, pickle.loads(content)) if sound else None


class _OptionalCache(FunctionCache):
    """A cache that treats any failure as a miss. Damaged pickles raise errors of every kind."""

    _impl_class = _SummedEntries

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            # Numba would first import its whole compiler, and SciPy. Machine code needs only this.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        with suppress(OSError):
            self.flush()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def cached_jit(**options: Any) -> Callable[[Any], Any]:
    """`numba.njit` with these options, cached where a folder can be written."""

    def decorate(function: Any) -> Any:
        dispatcher = njit(**options)(function)
        with suppress(RuntimeError):  # Numba found no such folder.
            dispatcher._cache = _OptionalCache(function)
        return dispatcher

    return decorate
