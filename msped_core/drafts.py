"""Writing so that a reader never sees half a result, whatever happens to the writer."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any


@contextmanager
def atomic(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write a file or a folder to, and move it to `path` if all goes well.

    A folder replaces the folder at `path` with all that it holds. What a killed writer left
    beside `path` is removed by the next one.
    """
    target = Path(path)
    if target.is_char_device() or target.is_fifo():  # Such as /dev/null: never to be replaced.
        yield target
        return
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with _scratch_folder(target) as scratch:
            draft = scratch / target.name
            yield draft
            if draft.is_dir() and target.is_dir():
                target.rename(scratch / f"{target.name}.old")
            draft.replace(target)
    except OSError as error:  # A full disk names no file, and users know nothing of drafts.
        if error.errno and (error.filename is None or ".msped-" in str(error.filename)):
            raise OSError(error.errno, os.strerror(error.errno), os.fspath(path)) from error
        raise


@contextmanager
def _scratch_folder(target: Path) -> Iterator[Path]:
    desk, lock = _free_desk(target)
    try:
        _clear(desk)
        yield Path(tempfile.mkdtemp(prefix="draft-", dir=desk))
    finally:
        _clear(desk)
        with suppress(OSError):  # Windows removes it on release.
            (desk / "lock").unlink()
        lock.release()
        with suppress(OSError):  # The next writer may be there already.
            desk.rmdir()


def _free_desk(target: Path) -> tuple[Path, Any]:
    """The first of `target`'s hidden folders that no living writer has locked, and our lock."""
    from filelock import FileLock, Timeout

    numbers = count()
    while True:
        desk = target.with_name(f".msped-{zlib.crc32(os.fsencode(target.name)):x}-{next(numbers)}")
        with suppress(FileExistsError):
            desk.mkdir()
        lock = FileLock(desk / "lock")
        with suppress(Timeout, FileNotFoundError, FileExistsError):  # In use, or just being left.
            lock.acquire(timeout=0)
            return desk, lock


def _clear(desk: Path) -> None:
    for draft in desk.glob("draft-*"):
        shutil.rmtree(draft, ignore_errors=True)
