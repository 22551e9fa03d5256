"""Settings for a process that runs nothing but one command. The library never changes them."""

import atexit
import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch loads it to train, and it lists what is left as leaks.
        gc.freeze()


def tune_process() -> None:
    """Make threads, the garbage collector and the allocator suit a short run on large arrays."""
    # An idle thread waits some tens of microseconds for more work, and then gives up its core. By
    # default it spins for milliseconds, in which the thread that it waits for may have no core.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Walking torch's objects again and again would slow the start and the end.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
    if platform.libc_ver()[0] == "glibc":
        # Keep freed sheets for the next: fresh pages from the system cost more than filling them.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 2**28)
        mallopt(_M_TRIM_THRESHOLD, 2**30)
