"""Two stages of a stream, on two cores."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_END: Any = object()


def ahead[T](items: Iterable[T], lead: int = 1) -> Generator[T]:
    """The same items, which another thread makes up to `lead` ahead of the one in use.

    Its errors are raised here. Close the generator to stop that thread before the end.
    """
    iterator, worker = iter(items), ThreadPoolExecutor(1)
    try:
        coming = deque(worker.submit(next, iterator, _END) for _ in range(lead))
        while (item := coming.popleft().result()) is not _END:
            coming.append(worker.submit(next, iterator, _END))
            yield item
    finally:
        worker.shutdown(cancel_futures=True)
