"""Training windows: where the negatives are, and how a window is cut from its frame."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from msped_core.boxes import largest_overlap, scaled
from msped_core.errors import InputError
from msped_core.examples import Example
from msped_core.progress import track
from msped_core.rounding import round_to_multiple
from msped_core.threads import parallel_map
from piotr_port.channels import Channels
from piotr_port.resampling import resample

R = TypeVar("R")
Pair = tuple[np.ndarray, np.ndarray | None]
_CONTEXT = 64  # Pixels around a window, so that its channels feel no border.
_MAX_OVERLAP = 0.1  # A candidate that overlaps a label this much is no negative.
_KEPT_BYTES = 2**29  # Frames are read in every stage; this much of them stays in memory.


@dataclass(eq=False)
class Windows:
    """Cuts windows from `examples`. A *place* is a row of a frame's index and a box in it."""

    examples: Sequence[Example]
    channels: Channels
    model_ds: tuple[float, float]
    model_ds_pad: tuple[int, int]
    _kept: dict[int, Pair] = field(default_factory=dict)

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of a window with its context."""
        shrink = self.channels.shrink
        context = max(2, math.ceil(_CONTEXT / shrink)) * shrink
        height, width = (max(8 * shrink, side) + context for side in self.model_ds_pad)
        return height, width

    def read(self, index: int, function: Callable[[np.ndarray, np.ndarray | None], R]) -> R:
        """`function` of one frame's images. Its errors get the frame's name."""
        if not (pair := self._kept.get(index)):
            pair = self.examples[index].images()
            if len(self._kept) * pair[0].shape[0] * pair[0].shape[1] * 6 < _KEPT_BYTES:
                self._kept[index] = pair
        try:
            return function(*pair)
        except InputError as error:
            raise InputError(f"{self.examples[index].name or f'Frame {index}'}: {error}") from None

    def map(
        self, function: Callable[[np.ndarray], R], places: np.ndarray, what: str
    ) -> Iterator[tuple[np.ndarray, list[R]]]:
        """For each frame, its rows in `places`, and `function` of their windows.

        A window is uint8, with the thermal image, after its gain, as a fourth channel.
        """

        def process(rows: np.ndarray) -> tuple[np.ndarray, list[R]]:
            windows = self.read(
                int(places[rows[0], 0]), lambda *pair: self._cut(pair, places[rows])
            )
            return rows, [function(window) for window in windows]

        order = np.argsort(places[:, 0], kind="stable")
        frames = (
            np.split(order, np.flatnonzero(np.diff(places[order, 0])) + 1) if len(order) else []
        )
        return track(parallel_map(process, frames), what, len(frames))

    def _cut(self, pair: Pair, places: np.ndarray) -> Iterator[np.ndarray]:
        visible, thermal = self.channels.prepare(*pair)
        planes = visible.T if thermal is None else np.concatenate([visible.T, thermal.T[None]])
        if places[:, 3:].max() > 4 * max(planes.shape):
            raise InputError("A label is over four times as large as its image. Check the labels.")
        centres = places[:, 1:3] + places[:, 3:] / 2
        beyond = np.maximum(-centres, centres - planes.shape[1:])
        if (beyond > places[:, 4:]).any():
            raise InputError("A label lies far outside its image. Was it made for another size?")
        boxes = scaled(places[:, 1:], *np.divide(self.size, self.model_ds))
        corners = round_to_multiple(boxes[:, :2] + 0.499, 1) - 1  # The first pixel is at 1, 1.
        sides = np.maximum(round_to_multiple(boxes[:, 2:], 1), 1)
        parts = (_part(planes, *box) for box in np.hstack([corners, sides]).tolist())
        return (resample(part.T, self.size) for part in parts)


def as_pair(window: np.ndarray) -> Pair:
    """The visible and the thermal image of a window."""
    return window[..., :3], window[..., 3] if window.shape[2] > 3 else None


def grid(size: tuple[int, ...], model_ds: tuple[float, float], count: int) -> np.ndarray:
    """The first stage's candidates. They are *a grid cut short*, often at its last column."""
    (height, width), rows = size[:2], math.sqrt(count * size[0] / size[1])
    xs = np.linspace(1, width - model_ds[1], math.ceil(count / rows))
    ys = np.linspace(1, height - model_ds[0], math.ceil(rows))
    return np.array([(x, y, *model_ds[::-1]) for x in xs for y in ys][:count])


def away_from(boxes: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The boxes that are clear of all labels. An ignore region counts by the share it covers."""
    return boxes[largest_overlap(boxes, truth) < _MAX_OVERLAP]


def _part(planes: np.ndarray, x: int, y: int, width: int, height: int) -> np.ndarray:
    """Beyond the image, its border repeats."""
    inside = planes[:, max(x, 0) : x + width, max(y, 0) : y + height]
    if inside.shape[1:] == (width, height) and min(x, y) >= 0:
        return inside
    columns = planes.take(np.arange(x, x + width), axis=1, mode="clip")
    return columns.take(np.arange(y, y + height), axis=2, mode="clip")
