"""Keeps the boxes of each finished frame, so that a detection run that was stopped can go on.

A frame is known by its pixels, and a model by its files and settings, so nothing is reused once
either has changed.
"""

import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from msped_core.files import StrPath
from msped_eval import cache
from msped_eval.datasets.images import pixel_digest
from msped_eval.running import Detector

_log = logging.getLogger("msped")


@contextmanager
def journal(
    model: StrPath, changes: Mapping[str, Any], loading: Mapping[str, Any], output: Path
) -> Iterator[Path]:
    """The folder for a `Resumable` run. It is deleted when the block ends without an error.

    `changes` and the options in `loading` are those of `load_detector`.
    """
    parts = [Path(part) for part in (model, loading.get("weights"), loading.get("forest")) if part]
    # A net's model.json names the files beside it.
    parts = [part.parent if part.name == "model.json" else part for part in parts]
    files = sorted(str(file) for p in parts for file in (p, *p.glob("*")) if file.is_file())
    details = str(model), sorted(changes.items()), sorted(loading.items()), str(output)
    folder = cache.place("detections", files, cache.stamps_of(files), details)
    cache.prune(folder.parent)
    if os.path.exists(folder):
        _log.info("Going on with a run that was stopped.")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


class Resumable:
    """A `detector` that notes its boxes in `folder`, and looks there first.

    Each process appends to a file of its own, one line of JSON for each frame. A line that was cut
    short is not valid JSON, and is passed over.
    """

    def __init__(self, detector: Detector, folder: Path) -> None:
        self.detector, self._file = detector, folder / uuid4().hex
        self.one_frame_at_a_time = getattr(detector, "one_frame_at_a_time", False)
        self._finished: dict[str, np.ndarray] = {}
        with suppress(OSError):
            for line in (line for file in folder.iterdir() for line in file.read_bytes().split()):
                with suppress(ValueError, TypeError):
                    pixels, rows = json.loads(line)
                    self._finished[pixels] = np.array(rows, float).reshape(-1, 5)

    def detect(self, visible: np.ndarray, thermal: np.ndarray | None = None) -> np.ndarray:
        """Rows of ``x, y, w, h, score``."""
        pixels = pixel_digest(visible, thermal)
        if pixels in self._finished:
            return self._finished[pixels]
        boxes = self.detector.detect(visible, thermal)
        line = json.dumps([pixels, boxes.tolist()], separators=(",", ":"))
        with suppress(OSError):  # A cache that cannot be written only costs time.
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab", buffering=0) as file:
                file.write(f"\n{line}".encode())
        return boxes
