"""A made-up street in colour and thermal, in KAIST's layout, to try msped without any download."""

from pathlib import Path

import cv2
import numpy as np

from msped_core.files import StrPath, write_atomically
from msped_core.threads import parallel_map
from msped_eval.annotations import Labelled
from msped_eval.formats.bbgt import format_objects
from msped_eval.frames import sampled_frames

NOTICE = "These images and labels are synthetic. Results on them say nothing of real detectors.\n"
# By day and by night. No real video has a number from 900 up.
_SETS = {"train": ("set00", "set03"), "test": ("set06", "set09")}
_FRAMES_IN_A_VIDEO, _SKIP = 4, 20
Point = tuple[float, float]


def write_streets(
    folder: StrPath,
    n_train: int = 48,
    n_test: int = 24,
    size: tuple[int, int] = (512, 640),
    seed: int = 0,
) -> Path:
    """Write the splits ``train`` and ``test``, half by night. `size` is (height, width).

    Persons are from 56 pixels to half the frame tall. By night they hardly show in colour, and by
    day they stand out less in thermal.
    """
    root, frames = Path(folder), []
    for count, sets in zip((n_train, n_test), _SETS.values(), strict=True):
        for index in range(count):
            video, frame = divmod(index // 2, _FRAMES_IN_A_VIDEO)
            names = sampled_frames(f"{sets[index % 2]}/V{900 + video}", _SKIP * (frame + 1), _SKIP)
            frames.append((names[-1], index % 2 == 1))

    def write(number: int) -> None:
        name, is_night = frames[number]
        street = _Street(size, is_night, np.random.default_rng([seed, number]))
        video, _, stem = name.rpartition("/")
        for spectrum, image in zip(("visible", "lwir"), street.images(), strict=True):
            path = root / "images" / video / spectrum / f"{stem}.jpg"
            write_atomically(path, cv2.imencode(".jpg", image)[1].tobytes())
        write_atomically(root / "annotations" / f"{name}.txt", format_objects(street.labels))

    write_atomically(root / "SYNTHETIC.md", NOTICE)
    list(parallel_map(write, range(len(frames))))
    return root


class _Street:
    """One frame, painted from back to front on a canvas of blue, green, red and warmth."""

    def __init__(self, size: tuple[int, int], is_night: bool, random: np.random.Generator) -> None:
        self.is_night, self.random, self.labels = is_night, random, list[Labelled]()
        (self.height, self.width), self.horizon = size, 0.45 * size[0]
        self.canvas = np.empty((*size, 4), np.uint8)
        self.canvas[: int(self.horizon)] = 225, 195, 160, 15
        self.canvas[int(self.horizon) :] = 105, 105, 110, 45 if is_night else 70
        self._houses()
        # Each thing has its own strip of the frame, so that no person is hidden.
        strips = max(round(4 * self.width / self.height), 2)
        kinds = random.choice(3, strips, p=[0.4, 0.3, 0.3])
        kinds[random.integers(strips)] = 0
        for strip in np.argsort(-kinds, kind="stable"):
            tall = 56 * max(self.height / 112, 1) ** (random.random() ** 2)
            x = (strip + random.uniform(0.42, 0.58)) * self.width / strips
            paint = (self._person, self._tree, self._car)[kinds[strip]]
            paint(x, self.horizon - tall / 4, tall)

    def images(self) -> tuple[np.ndarray, np.ndarray]:
        """The colour image and the thermal one, with blur and noise."""
        light = 0.16 if self.is_night else 1
        seen = cv2.GaussianBlur(self.canvas, (0, 0), 0.9) * np.array([light] * 3 + [1], np.float32)
        noise = 3 * self.random.standard_normal(seen.shape, np.float32)
        pixels = (seen + noise).clip(0, 255).astype(np.uint8)
        return pixels[..., :3], pixels[..., 3]

    def _paint(self, low: float, high: float) -> list[int]:
        """Any colour, with a warmth between two limits."""
        return [*self.random.integers(30, 220, 3).tolist(), round(self.random.uniform(low, high))]

    def _stroke(self, start: Point, end: Point, thickness: float, paint: list[int]) -> None:
        ends = [(round(x), round(y)) for x, y in (start, end)]
        cv2.line(self.canvas, ends[0], ends[1], paint, max(round(thickness), 1), cv2.LINE_AA)

    def _block(self, x: float, y: float, width: float, height: float, paint: list[int]) -> None:
        cv2.rectangle(self.canvas, (round(x), round(y), round(width), round(height)), paint, -1)

    def _houses(self) -> None:
        left, unit = 0.0, self.height / 16
        while left < self.width:
            wide, high = self.random.integers(2, 7, 2).tolist()
            top, glass = self.horizon - high * unit, self._paint(30, 110)
            self._block(left, top, wide * unit + 1, high * unit + 1, self._paint(35, 75))
            for x, y in np.ndindex(wide, high - 1):
                self._block(
                    left + (x + 0.3) * unit, top + (y + 0.3) * unit, unit / 3, unit / 2, glass
                )
            left += wide * unit

    def _person(self, x: float, top: float, tall: float) -> None:
        def limb(
            x0: float, y0: float, x1: float, y1: float, thick: float, paint: list[int]
        ) -> None:
            ends = (x + x0 * tall, top + y0 * tall), (x + x1 * tall, top + y1 * tall)
            self._stroke(*ends, thick * tall, paint)

        warmth = (80, 115) if self.is_night else (74, 105)
        coat, trousers, step = self._paint(*warmth), self._paint(*warmth), self.random.random()
        for side in (-1, 1):
            limb(0.04 * side, 0.52, (0.05 + 0.1 * step) * side, 0.96, 0.08, trousers)
            limb(0.09 * side, 0.22, (0.12 + 0.05 * step) * side, 0.5, 0.055, coat)
        limb(0, 0.25, 0, 0.47, 0.19, coat)
        limb(0, 0.06, 0, 0.09, 0.11, [120, 150, 200, 130])
        box = np.array([x - 0.205 * tall + 1, top + 1, 0.41 * tall, tall]).round()
        self.labels.append(Labelled("person", box.tolist(), 0))

    def _tree(self, x: float, top: float, tall: float) -> None:
        self._stroke(
            (x, top), (x, top + tall), tall * self.random.uniform(0.04, 0.14), self._paint(55, 100)
        )
        self._stroke(
            (x, top - tall / 6),
            (x, top),
            tall * self.random.uniform(0.1, 0.5),
            self._paint(45, 110),
        )

    def _car(self, x: float, top: float, tall: float) -> None:
        body = self._paint(60, 105)
        self._block(x - 0.5 * tall, top + 0.55 * tall, tall, 0.35 * tall, body)
        self._block(x - 0.35 * tall, top + 0.3 * tall, 0.7 * tall, 0.26 * tall, self._paint(30, 60))
        for side in (-0.33, 0.33):
            hub = x + side * tall, top + 0.9 * tall
            self._stroke(hub, hub, 0.2 * tall, [25, 25, 25, 120])
