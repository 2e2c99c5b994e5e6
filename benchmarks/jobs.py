"""How a benchmark is declared.

A feature is a function from a size to a `Job`. It runs in an empty folder, where it writes its
inputs. Results go under ``out``, which holds the cache too and is emptied before each timed run.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FEATURES: dict[str, tuple[Callable[[Any], "Job"], Sequence[Any]]] = {}


@dataclass
class Library:
    """A peer in this process. `prepare` returns its call, which takes turns with ours."""

    name: str
    prepare: Callable[[], Callable[[], Any]]


@dataclass
class Program:
    """A peer that the user's `option` times. Without that, the `stated` seconds stand in."""

    name: str
    option: str
    arguments: Sequence[Any]
    stated: float | None = None


@dataclass
class Job:
    """One row: the same work as a Python `call` and as the words of an msped `command`.

    `amount` says how much work it is, where time and memory should grow in step with it. The
    targets are to be `faster` times as fast as the peer, and limits in seconds and gigabytes.
    """

    work: str
    size: str
    call: Callable[[], Any] | None = None
    command: Sequence[Any] | None = None
    amount: float | None = None
    peer: Library | Program | None = None
    faster: float | None = None
    call_limit: float | None = None
    command_limit: float | None = None
    gigabytes: float | None = None
    keep_output: bool = False


def sizes(*values: Any) -> Callable[[Any], Any]:
    """Register a feature, with its sizes: mostly a tiny one, the usual, and ten times that."""

    def register(feature: Callable[[Any], Job]) -> Callable[[Any], Job]:
        FEATURES[f"{feature.__module__}.{feature.__name__}"] = feature, values
        return feature

    return register


def reference(path: str) -> Path:
    """A file or folder of the reference data."""
    return Path(os.environ["MSPED_DATA"], path)
