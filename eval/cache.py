"""Places in the user's cache for work that holds only while its input files stay the same."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import chain
from operator import attrgetter
from pathlib import Path

import numpy as np

from msped_core.downloads import cache_folder

DAYS_KEPT = 30
_PACKAGES = ("msped_eval", "fusion_rpn", "caffe_port", "piotr_port", "msped_core")


def stamps_of(files: Iterable[str]) -> np.ndarray:
    """For each file its size, and the times of the last change to its content and to itself."""
    stamp = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns")
    stamps = chain.from_iterable(map(stamp, map(os.stat, files)))
    return np.fromiter(stamps, np.int64).reshape(-1, 3)


def place(kind: str, files: list[str], stamps: np.ndarray, details: object) -> Path:
    """The path for work on these very files, by this very version of msped."""
    key = hashlib.sha256(repr((_code(), os.getcwd(), details, "\n".join(files))).encode())
    key.update(stamps.tobytes())
    return cache_folder() / kind / key.hexdigest()[:32]


def prune(folder: Path) -> None:
    """Delete what has not been written or touched for `DAYS_KEPT`."""
    for path in folder.glob("*"):
        with suppress(OSError):  # Another run may be quicker.
            if time.time() - path.stat().st_mtime > DAYS_KEPT * 24 * 3600:
                shutil.rmtree(path) if path.is_dir() else path.unlink()


@cache
def _code() -> str:
    folders = (Path(spec.origin or "").parent for spec in map(find_spec, _PACKAGES) if spec)
    sources = [file for folder in folders for file in sorted(folder.rglob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
