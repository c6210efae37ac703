"""Share work among threads."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def map_in_threads(work: Callable[[T], R], items: Iterable[T], threads: int | None = None) -> Generator[R, None, None]:
    """Yield `work(item)` for each item in order, working only a little way ahead. By default each core has a thread.

    Close the iterator when leaving it early: that waits for the threads, so that none writes afterwards.
    """
    threads = threads or os.cpu_count() or 1
    pool, ahead = ThreadPoolExecutor(threads), deque[Future[R]]()
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > 2 * threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def per_thread(make: Callable[[], T]) -> Callable[[], T]:
    """Return a function that gives each thread an object of its own, which is made on first use."""
    local = threading.local()

    def get() -> T:
        if not hasattr(local, "made"):
            local.made = make()
        return local.made

    return get
