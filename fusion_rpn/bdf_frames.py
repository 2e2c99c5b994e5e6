"""The training frames of a forest: their proposals, and the deep features of those."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from fusion_rpn.preprocessing import scale_of
from fusion_rpn.proposals import survivors
from fusion_rpn.roi_features import RoiFeatures, to_rois
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.sample_files import shortened
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.files import atomic
from msped_core.progress import track

_FRAMES_FOR_THRESHOLD = 5000


class Quota(NamedTuple):
    """`n` proposals a frame after NMS at `overlap`: in each frame, or else `averaged`."""

    n: int
    overlap: float
    averaged: bool

    @property
    def most(self) -> int:
        """The limit for one frame. The RPN+BF code has none on an averaged count."""
        return 2 * self.n + 1000 if self.averaged else self.n

    def threshold(self, probabilities: list[np.ndarray]) -> float:
        """The least probability that gives frames with these `probabilities` their `n`."""
        everything, wanted = np.concatenate(probabilities), self.n * len(probabilities)
        return float(np.partition(everything, -wanted)[-wanted]) if len(everything) > wanted else 0


def write_proposals(
    path: Path,
    rpn: RpnDetector,
    examples: Sequence[Example],
    quotas: tuple[Quota, Quota],
    random: np.random.Generator,
) -> None:
    """Store each frame's boxes under the first of the `quotas`, and the thresholds of both."""
    is_sampled = random.permutation(len(examples)) < _FRAMES_FOR_THRESHOLD
    seen: list[list[np.ndarray]] = [[], []]
    with atomic(path) as draft, h5py.File(draft, "w") as file:
        for index, example in enumerate(track(examples, "Proposals")):
            with _blaming(example):
                boxes, _ = rpn.scan(*example.images())
            kept = [survivors(boxes, q.overlap, q.most) for q in quotas]
            file[str(index)] = kept[0]
            for own, found in zip(seen, kept, strict=True) if is_sampled[index] else ():
                own.append(found[:, 4].copy())
        file["thresholds"] = [q.threshold(own) for q, own in zip(quotas, seen, strict=True)]


class Frames:
    """`examples` with the boxes that `write_proposals` put into `path`.

    The features of all boxes of the first frames are kept beside it, in up to `cache_bytes`.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        rpn: RpnDetector,
        extractor: RoiFeatures,
        path: Path,
        cache_bytes: float,
    ) -> None:
        self.examples, self.rpn, self.extractor, self.path = examples, rpn, extractor, path
        with h5py.File(path, "r") as file:
            self._least, self.test_threshold = file["thresholds"][:].tolist()
        self._n_cached = 0
        while self._n_cached < len(examples):
            cache_bytes -= 2 * extractor.length * len(self.boxes(self._n_cached))
            if cache_bytes < 0:
                break
            self._n_cached += 1

    def boxes(self, index: int) -> np.ndarray:
        """A frame's persons, with probability 1, and then its proposals."""
        with h5py.File(self.path, "r") as file:
            proposals = file[str(index)][:]
        persons = np.pad(self.examples[index].persons, [(0, 0), (0, 1)], constant_values=1)
        return np.vstack([persons, proposals[proposals[:, 4] >= self._least]])

    def features(self, index: int, rows: np.ndarray) -> np.ndarray:
        """The float16 features of some of a frame's `boxes`."""
        if index >= self._n_cached:
            return self._compute(index, self.boxes(index)[rows])
        if not (cached := self.path.with_name(f"features-{index}.npy")).exists():
            with atomic(cached) as draft:
                np.save(draft, self._compute(index, self.boxes(index)))
        return np.load(cached, mmap_mode="r")[rows]

    def _compute(self, index: int, boxes: np.ndarray) -> np.ndarray:
        visible, thermal = self.examples[index].images()
        maps, size = self.rpn.activations(visible, thermal, self.extractor.blobs), visible.shape[:2]
        return shortened(
            self.extractor(maps, to_rois(boxes, size, scale_of(size, self.rpn.settings)))
        )


@contextmanager
def _blaming(example: Example) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"Frame {example.name}: {error}" if example.name else error) from None
