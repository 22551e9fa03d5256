"""Keeping freed memory for the next array, as fresh pages cost more to fetch than to fill."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEEPING = {_M_MMAP_THRESHOLD: 2**28, _M_TRIM_THRESHOLD: 2**30}
_USUAL = {_M_MMAP_THRESHOLD: 2**25, _M_TRIM_THRESHOLD: 2**26}
"""The values that glibc reaches by itself in a process that frees large arrays."""
_users: set[object] = set()


def _is_ours_to_set() -> bool:
    chosen = {"MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"} & os.environ.keys()
    tuned = "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")
    return platform.libc_ver()[0] == "glibc" and not chosen and not tuned


def _set() -> None:
    if _is_ours_to_set():
        glibc = ctypes.CDLL(None)
        for setting, value in (_KEEPING if _users else _USUAL).items():
            glibc.mallopt(setting, value)
        if not _users:
            glibc.malloc_trim(0)


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Within this block glibc keeps what is freed. The last block to end gives it back."""
    _users.add(user := object())
    _set()
    try:
        yield
    finally:
        _users.remove(user)
        _set()
