"""Which boxes of the training frames the forest learns from (thesis 6.5)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fusion_rpn.bdf_frames import Frames
from fusion_rpn.sample_files import Batch
from msped_core.boxes import largest_overlap
from msped_core.progress import track
from piotr_port import Forest, half_log_odds


@dataclass(frozen=True)
class Sampler:
    """Gives the features and prior scores of samples, frame by frame."""

    frames: Frames

    def positives(self) -> Iterator[Batch]:
        """The persons, and the proposals that lie on them."""
        frames = self.frames
        for index, example in enumerate(track(frames.examples, "Positives")):
            if len(example.persons):
                boxes, persons = frames.boxes(index), example.truth[example.truth[:, 4] == 0]
                is_person = largest_overlap(boxes, persons) >= frames.settings.positive_overlap
                is_person[: len(persons)] = True
                rows = np.flatnonzero(is_person)
                yield frames.features(index, rows), self._prior(boxes[rows])

    def negatives(self, random: np.random.Generator, forest: Forest | None) -> Iterator[Batch]:
        """Random ones, from frames in random order. With a `forest`, only those it finds hard."""
        frames, settings = self.frames, self.frames.settings
        left = settings.n_neg if forest else settings.n_first_neg
        if forest:
            used, compact = forest.compact()
        for index in track(random.permutation(len(frames.examples)).tolist(), "Negatives"):
            boxes, truth = frames.boxes(index), frames.examples[index].truth
            rows = np.flatnonzero(largest_overlap(boxes, truth) < settings.negative_overlap)
            rows, most = random.permutation(rows), min(settings.n_per_neg, left)
            if not forest:
                rows = rows[:most]
            if not len(rows):
                continue
            features, prior = frames.features(index, rows), self._prior(boxes[rows])
            if forest:
                scores = compact.apply(features.take(used, axis=1)) + prior
                hard = np.flatnonzero(scores > settings.hard_above)[:most]
                features, prior = features[hard], prior[hard]
            yield features, prior
            left -= len(prior)
            if not left:
                return

    def _prior(self, boxes: np.ndarray) -> np.ndarray:
        return half_log_odds(boxes[:, 4]) if self.frames.settings.prior else np.zeros(len(boxes))
