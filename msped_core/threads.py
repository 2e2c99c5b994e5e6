"""One pool of threads for everything.

Work is split into tasks that do not share output, and each task is serial. Results therefore do
not depend on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from msped_core.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

_requested: int | None = None
_this_thread = threading.local()


def set_threads(count: int | None) -> None:
    """Use `count` threads from now on. None stands for every core that this process may use."""
    global _requested
    if count is not None and count < 1:
        raise InputError(f"The number of threads must be at least 1, not {count}.")
    _requested = count


def get_threads() -> int:
    """The number of threads in use."""
    if _requested is not None:
        return _requested
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def submit(function: Callable[..., R], *arguments: Any) -> Future[R]:
    """Start a task. Tasks start in order, so one may wait for any that was submitted before it.

    A task that is submitted from inside another runs at once, on the same thread.
    """
    threads = get_threads()
    if threads > 1 and not getattr(_this_thread, "in_pool", False):
        return _pool(threads, os.getpid()).submit(function, *arguments)
    finished: Future[R] = Future()
    finished.set_result(function(*arguments))
    return finished


def parallel_map(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on all threads, with only a few results held in memory at a time."""
    if isinstance(items, Sized) and len(items) == 1:  # Its own tasks may then use the threads.
        yield from map(function, items)
        return
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(submit(function, item))
            if len(running) > 2 * get_threads():
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for task in running:
            task.cancel()


def run_all(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`parallel_map` for a few short tasks, all started at once. The caller takes one of them."""
    if len(items) > get_threads():
        return list(parallel_map(function, items))
    tasks = [submit(function, item) for item in items[1:]]
    return [*map(function, items[:1]), *(task.result() for task in tasks)]


def serial_blas() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread while our own threads call it. Its idle threads would spin."""
    return _libraries().limit(limits=1, user_api="blas")


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked child inherits no threads, so each `process` has its own pool."""
    return ThreadPoolExecutor(threads, "msped", setattr, (_this_thread, "in_pool", True))
