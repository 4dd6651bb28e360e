"""Share a job among threads, when it is large enough to repay waking them."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")
Answer = TypeVar("Answer")

WORK_PER_THREAD = 400_000  # multiply-adds

_share = threading.local()


@cache
def available() -> int:
    from numba import config

    return int(config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(max(1, available() - 1), "birnn_ref")


def _spare() -> int:
    """The threads that this thread's part of a job may use."""
    return getattr(_share, "threads", None) or available()


def each(task: Callable[[Item], Answer], items: Sequence[Item], work: int) -> list[Answer]:
    """``task`` on every item, side by side if the ``work`` of all of them is large."""
    if work < 2 * WORK_PER_THREAD or len(items) < 2 or _spare() < 2:
        return list(map(task, items))
    threads = max(1, _spare() // len(items))

    def run(item: Item) -> Answer:
        before, _share.threads = getattr(_share, "threads", None), threads
        try:
            return task(item)
        finally:
            _share.threads = before

    others = [_pool(os.getpid()).submit(run, item) for item in items[1:]]
    first = run(items[0])
    # Take back what no thread has begun, so that a job inside a job cannot wait for ever.
    pairs = enumerate(zip(others, items[1:], strict=True))
    taken = {k: run(item) for k, (other, item) in pairs if other.cancel()}
    return [first, *(taken[k] if k in taken else other.result() for k, other in enumerate(others))]


def share_out(task: Callable[[int, int], Answer], count: int, work: int) -> list[Answer]:
    """``task(begin, end)`` on parts of ``range(count)``, one for each thread that is worth it."""
    if count < 2 or work < 2 * WORK_PER_THREAD:
        return [task(0, count)] if count else []
    n = min(_spare(), count, work // WORK_PER_THREAD)
    return each(lambda k: task(count * k // n, count * (k + 1) // n), range(n), work)
