"""Settings for a process that runs nothing but one command. The library never changes them."""

import atexit
import gc
import os
import sys


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # torch loads it to train, and it lists what is left as leaks.
        gc.freeze()


def tune_process() -> None:
    """Make threads and the garbage collector suit a short run on large arrays."""
    # An idle thread waits some tens of microseconds for more work, and then gives up its core. By
    # default it spins for milliseconds, in which the thread that it waits for may have no core.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "3000")
        os.environ.setdefault("KMP_BLOCKTIME", "0")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    # Walking torch's objects again and again would slow the start and the end.
    gc.set_threshold(100_000)
    atexit.register(_skip_last_collection)
