"""The training frames of a forest: their proposals, and the deep features of those."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fusion_rpn.bdf_training_settings import BdfTraining
from fusion_rpn.preprocessing import scale_of
from fusion_rpn.proposals import survivors
from fusion_rpn.roi_features import RoiFeatures, to_rois
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.sample_files import shortened
from fusion_rpn.work_files import kept
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.progress import track

_FRAMES_FOR_THRESHOLD = 5000
_BYTES_OF_A_FEATURE = 2


class Frames:
    """`examples` with the proposals of an `rpn`, which are found at once and kept in `work`.

    So are the features of all boxes of the first frames, as far as they fit into ``cache_gb``.
    `test_threshold` is the probability that gives the finished detector its number of proposals.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        rpn: RpnDetector,
        settings: BdfTraining,
        work: Path,
        random: np.random.Generator,
    ) -> None:
        self.examples, self.rpn, self.settings, self.work = examples, rpn, settings, work
        self.extractor = RoiFeatures(rpn.net, settings.roi_layers)
        self._train_threshold, self.test_threshold = self._thresholds(random)
        self._n_cached = self._frames_that_fit(settings.cache_gb * 1e9)
        for index in range(self._n_cached, len(examples)):  # The cache may have been larger.
            self._cache_of(index).unlink(missing_ok=True)

    def boxes(self, index: int) -> np.ndarray:
        """A frame's persons, with probability 1, and then its proposals."""
        proposals = self._proposals(index)["train"]
        persons = np.pad(self.examples[index].persons, [(0, 0), (0, 1)], constant_values=1)
        return np.vstack([persons, proposals[proposals[:, 4] >= self._train_threshold]])

    def features(self, index: int, rows: np.ndarray) -> np.ndarray:
        """The float16 features of some of a frame's `boxes`."""
        if index >= self._n_cached:
            return self._pool(index, self.boxes(index)[rows])
        cached = kept(self._cache_of(index), lambda: {"all": self._pool(index, self.boxes(index))})
        return cached["all"][rows]

    def _thresholds(self, random: np.random.Generator) -> tuple[float, float]:
        is_sampled = random.permutation(len(self.examples)) < _FRAMES_FOR_THRESHOLD
        train, test = [], []
        for index in track(range(len(self.examples)), "Proposals"):
            proposals = self._proposals(index)
            if is_sampled[index]:
                train.append(proposals["train"][:, 4].copy())
                test.append(proposals["test_probabilities"])
        for_training, for_testing = self.settings.quotas
        return for_training.threshold(train), for_testing.threshold(test)

    def _proposals(self, index: int) -> dict[str, np.ndarray]:
        def find() -> dict[str, np.ndarray]:
            example = self.examples[index]
            try:
                boxes, _ = self.rpn.scan(*example.images())
            except InputError as error:
                raise InputError(f"Frame {example.name or index + 1}: {error}") from None
            train, test = (survivors(boxes, q.overlap, q.most) for q in self.settings.quotas)
            return {"train": train, "test_probabilities": test[:, 4].copy()}

        return kept(self.work / f"proposals-{index}.npz", find)

    def _frames_that_fit(self, room: float) -> int:
        for index in range(len(self.examples)):
            room -= _BYTES_OF_A_FEATURE * self.extractor.length * len(self.boxes(index))
            if room < 0:
                return index
        return len(self.examples)

    def _cache_of(self, index: int) -> Path:
        return self.work / f"features-{index}.npz"

    def _pool(self, index: int, boxes: np.ndarray) -> np.ndarray:
        visible, thermal = self.examples[index].images()
        maps, size = self.rpn.activations(visible, thermal, self.extractor.blobs), visible.shape[:2]
        rois = to_rois(boxes, size, scale_of(size, self.rpn.settings))
        return shortened(self.extractor(maps, rois))
