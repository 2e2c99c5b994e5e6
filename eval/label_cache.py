"""Keeps labels that were slow to read, for as long as none of their files changes."""

import hashlib
import os
import time
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path

import numpy as np

from msped_core.downloads import cache_folder
from msped_core.files import write_arrays
from msped_eval.annotations import OBJECT_COLUMNS, Annotations

WORTH_KEEPING_SECONDS = 0.5
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


def cached(files: Iterable[str], details: object, read: Callable[[], Annotations]) -> Annotations:
    """``read()``, or what it gave before for the same `details` and the very same `files`."""
    files = list(files)
    stamp = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")
    stamps = np.fromiter(chain.from_iterable(map(stamp, map(os.stat, files))), np.int64)
    key = hashlib.sha256(repr((_readers(), os.getcwd(), details, "\n".join(files))).encode())
    key.update(stamps.tobytes())
    path = cache_folder() / "labels" / f"{key.hexdigest()[:32]}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return _load(path)

    started = time.monotonic()
    newest = int(stamps[2::3].max(initial=0))
    # Within one tick of the file system's clock, a second edit would leave the same stamp.
    is_settled = time.time_ns() - newest > (_TICK_NS if newest % 10**9 else _COARSE_TICK_NS)
    labels = read()
    is_plain = labels.image_ids is None and labels.sizes is None and not labels.prefiltered
    if is_settled and is_plain and time.monotonic() - started >= WORTH_KEEPING_SECONDS:
        with suppress(OSError):  # A cache that cannot be written only costs time.
            columns = {name: getattr(labels, name) for name in ("image", *OBJECT_COLUMNS)}
            text = {"labels": labels.labels.astype(str), "frames": np.array(labels.frames)}
            write_arrays(path, columns | text)
    return labels


def _load(path: Path) -> Annotations:
    with np.load(path, allow_pickle=False) as file:
        columns = dict(file)
    frames, labels = tuple(columns.pop("frames").tolist()), columns.pop("labels").astype(object)
    return Annotations(frames=frames, labels=labels, **columns)


@cache
def _readers() -> str:
    """A hash of this package's code, so that another version never meets an old result."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
