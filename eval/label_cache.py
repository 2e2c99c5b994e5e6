"""Keeps labels that were slow to read, for as long as none of their files changes."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from msped_core.errors import InputError
from msped_core.files import read_arrays, write_arrays
from msped_eval import cache
from msped_eval.annotations import OBJECT_COLUMNS, Annotations

WORTH_KEEPING_SECONDS = 0.5
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000
_COLUMNS = ("image", *OBJECT_COLUMNS)


def cached(files: Iterable[str], details: object, read: Callable[[], Annotations]) -> Annotations:
    """``read()``, or what it gave before for the same `details` and the very same `files`."""
    files = list(files)
    stamps = cache.stamps_of(files)
    path = cache.place("labels", files, stamps, details).with_suffix(".npz")
    with suppress(OSError, InputError, KeyError):
        return _load(path)

    started, newest = time.monotonic(), int(stamps[:, 2].max(initial=0))
    # Within one tick of the file system's clock, a second edit would leave the same stamp.
    is_settled = time.time_ns() - newest > (_TICK_NS if newest % 10**9 else _COARSE_TICK_NS)
    labels = read()
    is_plain = labels.image_ids is None and labels.sizes is None and not labels.prefiltered
    if is_settled and is_plain and time.monotonic() - started >= WORTH_KEEPING_SECONDS:
        cache.prune(path.parent)
        with suppress(OSError):  # A cache that cannot be written only costs time.
            columns = {name: getattr(labels, name) for name in _COLUMNS}
            text = {"labels": labels.labels.astype(str), "frames": np.array(labels.frames)}
            write_arrays(path, columns | text)
    return labels


def _load(path: Path) -> Annotations:
    arrays = read_arrays(path)
    with suppress(OSError):
        os.utime(path)  # What is in use is not pruned.
    columns = {name: arrays[name] for name in _COLUMNS}
    columns["labels"] = columns["labels"].astype(object)
    return Annotations(frames=tuple(arrays["frames"].tolist()), **columns)
