"""Progress with the time left, on standard error. It is off unless a program turns it on."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")
_SECONDS_BETWEEN_LINES = 10

_headings: ContextVar[tuple[str, ...] | None] = ContextVar("headings", default=None)


@contextmanager
def shown() -> Iterator[None]:
    """Show the progress of what runs inside: a bar on a terminal, or now and then a line."""
    token = _headings.set(())
    try:
        yield
    finally:
        _headings.reset(token)


@contextmanager
def heading(text: str) -> Iterator[None]:
    """Put `text`, such as "Stage 2 of 4", before the progress of what runs inside."""
    outer = _headings.get()
    token = _headings.set(None if outer is None else (*outer, text))
    try:
        yield
    finally:
        _headings.reset(token)


def track(items: Iterable[T], what: str, total: int | None = None) -> Iterator[T]:
    """Pass `items` on. Give their `total` unless they have a length."""
    if (headings := _headings.get()) is None:
        return iter(items)
    title = ": ".join((*headings, what))
    total = len(items) if total is None and isinstance(items, Sized) else total
    if not sys.stderr.isatty():
        return _in_lines(items, title, total or 0)
    from rich import console, markup, progress

    screen = console.Console(stderr=True)
    return iter(progress.track(items, markup.escape(title), total, console=screen, transient=True))


def _in_lines(items: Iterable[T], title: str, total: int) -> Iterator[T]:
    started = last = time.monotonic()
    for done, item in enumerate(items):
        if done and (now := time.monotonic()) - last >= _SECONDS_BETWEEN_LINES:
            left, last = timedelta(seconds=round((now - started) / done * (total - done))), now
            print(f"{title}: {done:,} of {total:,}, {left} left", file=sys.stderr, flush=True)
        yield item
