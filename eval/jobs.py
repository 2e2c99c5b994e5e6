"""A model and the frames to run it on: on this machine, or shared among a cluster's workers."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import numpy as np

from msped_core.files import StrPath
from msped_core.threads import set_threads
from msped_eval.datasets import Dataset
from msped_eval.frame_source import FrameSource
from msped_eval.models import load_detector
from msped_eval.resuming import Resumable
from msped_eval.running import Detector, Pictures, detect_frames

# Enough parts to keep many workers busy, and small enough that a lost one costs little.
_FEWEST_PARTS, _MOST_FRAMES_IN_A_PART = 32, 200


@dataclass(frozen=True)
class Job:
    """`changes` and the options in `loading` are those of `load_detector`.

    `threads` is for each worker. Copies of a job are equal, so a worker opens its files only once.
    """

    model: StrPath = field(compare=False)
    source: FrameSource = field(compare=False)
    changes: Mapping[str, Any] = field(default_factory=dict, compare=False)
    loading: Mapping[str, Any] = field(default_factory=dict, compare=False)
    threads: int | None = field(default=None, compare=False)
    journal: Path | None = field(default=None, compare=False)
    identity: UUID = field(default_factory=uuid4)

    def detector(self) -> Detector:
        """The model, loaded and changed. With a `journal`, it remembers its finished frames."""
        detector = load_detector(self.model, changes=self.changes, **self.loading)
        return Resumable(detector, self.journal) if self.journal else detector

    def here(self, pictures: Pictures | None = None) -> Iterator[np.ndarray]:
        """The boxes of each frame, in order."""
        return detect_frames(self.detector(), self.source.frames, pictures)

    def on_cluster(self, scheduler: str, pictures: Pictures | None = None) -> Iterator[np.ndarray]:
        """The same boxes as `here` gives, from the Dask cluster at this address."""
        from msped_eval.cluster import connect

        names, gpu = self.source.frames.names, self.loading.get("device") != "cpu"
        size = min(math.ceil(len(names) / _FEWEST_PARTS), _MOST_FRAMES_IN_A_PART)
        with connect(scheduler) as cluster:
            futures = []
            for part in (slice(start, start + size) for start in range(0, len(names), size)):
                work = partial(_detect_part, self, part, pictures and _only(pictures, names[part]))
                futures.append(cluster.submit("detect", work, gpu=gpu))
            for future in futures:
                yield from cluster.result(future)


def _only(pictures: Pictures, names: list[str]) -> Pictures:
    return replace(pictures, truth={n: pictures.truth[n] for n in names if n in pictures.truth})


def _detect_part(job: Job, part: slice, pictures: Pictures | None) -> list[np.ndarray]:
    set_threads(job.threads)
    try:
        detector, frames = _opened(job)
        return list(detect_frames(detector, frames[part], pictures))
    finally:
        set_threads(None)


@lru_cache(maxsize=1)
def _opened(job: Job) -> tuple[Detector, Dataset]:
    return job.detector(), job.source.frames
