"""Workers that are forked after bipole has run.

A fork does not copy OpenMP's threads. If the child uses them, torch waits for them for ever, and
Numba ends the process. So such a child computes on one thread.
"""

import os
import sys
from functools import cache

_forked = False


def _after_fork() -> None:
    global _forked
    _forked = True
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    else:  # torch reads these when it is imported.
        os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1")


@cache
def guard_forks() -> None:
    """Keep later forks of this process to one thread. Call it before work that uses threads."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_after_fork)


def is_forked() -> bool:
    """Whether this process was forked after `guard_forks`."""
    return _forked
