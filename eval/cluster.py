"""Runs tasks on a Dask cluster whose workers see the same files as we do."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

from msped_core.errors import InputError
from msped_core.extras import require_extra

T = TypeVar("T")
GPU = "GPU"  # The resource of `dask worker --resources GPU=1`.
_SECONDS_TO_CONNECT = 10
_LOST = "The connection to the scheduler was lost. Repeat the command to go on."
_one_task_at_a_time = threading.Lock()


class DeadlyTaskError(OSError):
    """Dask has given a task up, because several workers died on it."""


class Cluster:
    """A connection to a scheduler; see `connect`."""

    def __init__(self, client: Any) -> None:
        self.client = client
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.has_gpus = any(GPU in worker["resources"] for worker in workers)

    def submit(
        self, name: str, work: Callable[[], object], after: Sequence[Any] = (), gpu: bool = False
    ) -> Any:
        """The future of `work`, which waits for the futures `after`, and fails if they do.

        Where workers offer GPUs, a task that can use a `gpu` takes one for itself.
        """
        return self.client.submit(
            _on_worker,
            Path.cwd(),
            work,
            *after,
            key=f"{name}-{uuid4().hex}",
            resources={GPU: 1} if gpu and self.has_gpus else None,
        )

    def as_completed(self, futures: Iterable[Any]) -> Iterator[Any]:
        """The futures, each when it has finished or failed."""
        from distributed import as_completed

        return as_completed(futures, loop=self.client.loop)

    def result(self, future: Any) -> Any:
        """Wait for what a task returns or raises."""
        from distributed import KilledWorker

        try:
            return future.result()
        except KilledWorker:
            raise DeadlyTaskError("Every worker that tried it has died. Is memory short?") from None
        except CancelledError:
            raise ConnectionError(_LOST) from None


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Connect to the scheduler at an address such as ``tcp://head:8786``, and await a worker."""
    require_extra("cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`, "
            "or leave out --scheduler to work on this machine."
        ) from None
    with _without_dasks_log(), client:
        try:
            if not client.nthreads():
                logging.getLogger("msped").info("Waiting for a worker to join %s.", address)
                client.wait_for_workers(1)
        except (OSError, RuntimeError, CancelledError):
            raise ConnectionError(_LOST) from None
        yield Cluster(client)


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """A client that has lost its scheduler logs tracebacks until it is closed."""
    # Dask gives these two a level, and its other loggers inherit the first.
    levels = {
        log: log.level for log in map(logging.getLogger, ("distributed", "distributed.client"))
    }
    for log in levels:
        log.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for log, level in levels.items():
            log.setLevel(level)


def _on_worker(folder: Path, work: Callable[[], T], *earlier: object) -> T:
    """Paths mean what they do to the user. A task has the process to itself."""
    with _one_task_at_a_time, chdir(folder):
        return work()
