"""How the kernels are compiled, and how threads share a kernel's rows.

The kernels are serial and release Python's lock. That compiles several times as fast as Numba's
parallel loops, needs no OpenMP, and leaves idle cores to the threads that decode and write.
"""

import os
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from queue import SimpleQueue
from threading import Lock, Thread
from typing import Any

from numba.extending import register_jitable

from bipole.arrays import loaded_torch
from bipole.compiling import cached_jit
from bipole.forks import guard_forks, is_forked
from bipole.models.flow.kernels.lanes import FAST
from bipole.models.flow.kernels.layout import Planes

# The column takes an infinite time step to mean its steady state.
_OPTIONS: dict[str, Any] = {"fastmath": set(FAST) - {"ninf"}, "error_model": "numpy"}
_LEAST_CYCLES = 150_000
"""A band with less work than this is done before another thread has woken."""
_LEAST_ROWS = 24

kernel = cached_jit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
inline: Any = register_jitable(forceinline=True, no_cfunc_wrapper=True, _nrt=False, **_OPTIONS)
"""For the parts of kernels. They count no references, so they cannot make arrays."""


class _Band:
    """Work for the first thread that comes to it."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work = [work]
        self._failure: BaseException | None = None
        self._unfinished = Lock()
        self._unfinished.acquire()

    def attempt(self) -> None:
        try:
            work = self._work.pop()
        except IndexError:
            return
        try:
            work()
        except Exception as error:
            self._failure = error
        finally:
            self._unfinished.release()

    def wait(self) -> None:
        self._unfinished.acquire()
        if self._failure:
            raise self._failure


_waiting: SimpleQueue[_Band] = SimpleQueue()
_workers: list[Thread] = []


def _serve() -> None:
    while True:
        _waiting.get().attempt()


def thread_limit() -> int:
    """torch's number of threads if it is loaded, and otherwise the number that it would take."""
    guard_forks()
    if is_forked():
        return 1
    if torch := loaded_torch():
        return torch.get_num_threads()
    if (limit := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]).isdecimal():
        return max(1, int(limit))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_bands(function: Callable[..., None], cycles: float, planes: Planes, *rest: Any) -> None:
    """Call `function(top, bottom, planes, *rest)` on bands that make up the rows of `planes`.

    `cycles` is roughly what a place costs. No result may depend on where the bands meet.
    """
    _, height, width = planes.shape
    count = min(int(height * width * cycles / _LEAST_CYCLES), height // _LEAST_ROWS)
    if count < 2 or (count := min(count, thread_limit())) < 2:
        function(0, height, planes, *rest)
        return
    while len(_workers) < count - 1:
        _workers.append(worker := Thread(target=_serve, name="bipole flow", daemon=True))
        worker.start()
    edges = pairwise(height * n // count for n in range(count + 1))
    bands = [_Band(partial(function, top, bottom, planes, *rest)) for top, bottom in edges]
    if not function.overloads:  # type: ignore[attr-defined]
        bands[0].attempt()  # The caller's thread compiles, so that it can be interrupted.
    for band in bands[1:]:
        _waiting.put(band)
    for band in bands:
        band.attempt()
    for band in bands:
        band.wait()
