"""What the net sees in each step: a whole frame, or a few crops.

A step's views depend on nothing but the seed and its number, so a resumed run sees the same ones.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from fusion_rpn.anchors import inclusive, rescaled
from fusion_rpn.labelling import Labels, Normalisation, label
from fusion_rpn.preprocessing import Size, input_size, net_inputs
from fusion_rpn.training_settings import TrainingSettings
from msped_core.boxes import FIRST, overlap
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.progress import track
from msped_core.threads import parallel_map

_LEAST_DEVIATION = 0.01  # A few equal boxes would have none.
_PATCH = 64
_LEAST_IN_CROP = 0.7  # A person of whom a crop shows less becomes an ignore region.


class View(NamedTuple):
    """The net's image inputs, each 1 x 3 x H x W, and the labels of their anchors."""

    images: dict[str, np.ndarray]
    labels: Labels


class Views:
    """The views of `examples` for a net with these image `inputs`."""

    def __init__(
        self,
        examples: Sequence[Example],
        inputs: Sequence[str],
        settings: TrainingSettings,
        seed: int,
    ) -> None:
        self.examples, self.inputs, self.settings, self.seed = examples, inputs, settings, seed
        self._mirrors = [False, True] if settings.flip else [False]
        found = list(track(parallel_map(self._offsets, examples), "Labelling", len(examples)))
        offsets = np.concatenate([np.empty((0, 4)), *found])
        if not len(offsets):
            raise InputError(
                "No anchor fits a person of these frames and lies inside the image. "
                "Check the labels, or set other anchor_heights or another scale."
            )
        self.normalisation = Normalisation(np.zeros(4), np.ones(4))
        if settings.normalise_targets:
            deviation = np.maximum(offsets.std(axis=0), _LEAST_DEVIATION)
            self.normalisation = Normalisation(offsets.mean(axis=0), deviation)
        self._frames = balanced(np.array([len(each) > 0 for each in found]))
        self._persons = [
            (frame, row)
            for frame, each in enumerate(examples)
            for row in np.flatnonzero(each.truth[:, 4] == 0)
        ]

    def at(self, step: int) -> list[View]:
        """The views of a step, which are all of one size."""
        if self.settings.crop:
            random = np.random.default_rng([self.seed, step, 1])
            return [self._crop(random) for _ in range(self.settings.crops)]
        count = len(self._frames) * len(self._mirrors)
        epoch, place = divmod(step, count)
        mirror, frame = divmod(_shuffled(count, self.seed, epoch)[place], len(self._frames))
        images, truth, size = self._whole(self.examples[self._frames[frame]], bool(mirror))
        return [View(images, label(truth, size, self.settings))]

    def _offsets(self, example: Example) -> np.ndarray:
        """Those of the frame's positive anchors."""
        if not len(example.persons):
            return np.empty((0, 4))
        size = example.images()[0].shape[:2]
        enlarged = input_size(size, self.settings)
        truths = (_in_input(example.truth, size, enlarged, mirror) for mirror in self._mirrors)
        labels = (label(truth, enlarged, self.settings) for truth in truths)
        return np.concatenate([each.offsets[each.positive] for each in labels])

    def _whole(
        self, example: Example, mirror: bool
    ) -> tuple[dict[str, np.ndarray], np.ndarray, Size]:
        visible, thermal = example.images()
        try:
            images = net_inputs(self.inputs, visible, thermal, self.settings)
        except InputError as error:
            raise InputError(f"{example.name or 'A frame'}: {error}") from None
        if mirror:
            images = {name: image[..., ::-1].copy(order="K") for name, image in images.items()}
        size = input_size(visible.shape[:2], self.settings)
        return images, _in_input(example.truth, visible.shape[:2], size, mirror), size

    def _crop(self, random: np.random.Generator) -> View:
        """A square of a zoomed frame, around a person or a busy patch, with another contrast."""
        settings, side = self.settings, self.settings.crop
        is_on_person = random.random() < settings.person_share
        frame, row = self._persons[random.integers(len(self._persons))]
        frame = frame if is_on_person else int(random.integers(len(self.examples)))
        images, truth, size = self._whole(self.examples[frame], random.choice(self._mirrors))

        # Place the square, and move the boxes into it.
        zoom = settings.zoom ** random.uniform(-1, 1)
        truth[:, :4] = (truth[:, :4] - (1, 1, 0, 0)) * zoom
        subject = truth[row, :4] if is_on_person else _busy_patch(images, random) * zoom
        corner = subject[:2] + random.random(2) * (subject[2:] - side)
        corner = np.clip(corner, 0, np.maximum(np.multiply(size[::-1], zoom) - side, 0))
        truth[:, :2] += 1 - corner
        shown = overlap(truth.T, (1, 1, side, side), FIRST)
        may_be_shown = np.minimum(side / truth[:, 2:4], 1).prod(axis=1)
        truth[shown < _LEAST_IN_CROP * may_be_shown, 4] = 1

        # Cut it out of the images.
        move = np.column_stack([zoom * np.eye(2), (zoom - 1) / 2 - corner])
        mean = np.array(settings.mean[::-1], np.float32)
        for name, image in images.items():
            cut = cv2.warpAffine(image[0].transpose(1, 2, 0), move, (side, side))
            gain = np.float32(settings.contrast ** random.uniform(-1, 1))
            images[name] = (np.minimum((cut + mean) * gain, 255) - mean).transpose(2, 0, 1)[None]
        return View(images, label(truth[shown > 0], (side, side), settings))


def balanced(has_positives: np.ndarray) -> np.ndarray:
    """The frames of an epoch: the fewer of those with and without positives repeat to make half."""
    kinds = [np.flatnonzero(has_positives == kind) for kind in (True, False)]
    return np.concatenate([np.resize(each, max(map(len, kinds))) for each in kinds if len(each)])


def _busy_patch(images: dict[str, np.ndarray], random: np.random.Generator) -> np.ndarray:
    """A square, drawn by its variance: lamps and cars teach more than sky and road."""
    side = min(_PATCH, *next(iter(images.values())).shape[2:])
    chances: np.ndarray = np.zeros(())
    for image in images.values():
        rows, columns = np.floor_divide(image.shape[2:], side)
        green = image[0, 1, : rows * side, : columns * side].reshape(rows, side, columns, side)
        variance = green.var(axis=(1, 3)).astype(float) + 1
        chances = chances + variance / variance.sum() / len(images)
    y, x = np.unravel_index(random.choice(chances.size, p=chances.ravel()), chances.shape)
    return np.array([x, y, 1, 1]) * side


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch, 0]).permutation(count)


def _in_input(truth: np.ndarray, size: Size, enlarged: Size, mirror: bool) -> np.ndarray:
    """A frame's boxes as the RPN counts them, in the enlarged and perhaps mirrored image."""
    boxes = rescaled(inclusive(truth[:, :4]), size, enlarged)
    if mirror:
        boxes[:, 0] = enlarged[1] + 2 - boxes[:, 0] - boxes[:, 2]
    return np.column_stack([boxes, truth[:, 4]])
