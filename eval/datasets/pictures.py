"""Where one image comes from: a file, or a frame of a video."""

import threading
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from msped_core.errors import InputError
from msped_eval.datasets.packed import File

Size = tuple[int, int]  # Width and height.
MAX_FRAMES = 1_000_000  # In one video.
_MOST_READ_AHEAD = 256


class Picture(Protocol):
    """An image that has not been read yet. As a string, it is its location."""

    def read(self) -> np.ndarray:
        """The pixels as they are stored, with colours in RGB order."""

    def size(self) -> Size:
        """The width and height, without decoding anything."""


class Video(Protocol):
    """A sequence of images of one `size`."""

    location: str
    size: Size

    def __len__(self) -> int: ...

    def read(self, index: int) -> np.ndarray:
        """The frame with this index, from 0."""


@dataclass
class ImageFile:
    """A PNG, JPEG, BMP or TIFF file."""

    file: File
    _size: Size | None = None

    def __str__(self) -> str:
        return self.file.location

    def read(self) -> np.ndarray:
        from msped_core.images import decode_image

        return decode_image(self.file.read(), str(self))

    def size(self) -> Size:
        self._size = self._size or self._read_size()
        return self._size

    def _read_size(self) -> Size:
        from PIL import Image

        try:
            with self.file.open() as opened, Image.open(opened) as image:
                return image.size
        except Exception:  # Pillow's errors have many types, and OpenCV knows more kinds of TIFF.
            height, width, *_ = self.read().shape
            return width, height


class VideoFrame(NamedTuple):
    """One frame of a video."""

    video: Video
    number: int

    def __str__(self) -> str:
        return f"{self.video.location}, frame {self.number}"

    def read(self) -> np.ndarray:
        return self.video.read(self.number)

    def size(self) -> Size:
        return self.video.size


def check_video(location: str, size: Size, length: int) -> None:
    """Refuse a video of too many frames, or of frames that are too large."""
    from msped_core.images import MAX_PIXELS

    if size[0] * size[1] > MAX_PIXELS or length > MAX_FRAMES:
        raise InputError(
            f"{location} claims {length:,} frames of {size[0]}x{size[1]}. The limits are "
            f"{MAX_FRAMES:,} frames and {MAX_PIXELS:,} pixels. Is it damaged?"
        )


class CompressedVideo:
    """Anything that OpenCV can play. Frames are decoded in order, since seeking is not exact."""

    def __init__(self, path: Path) -> None:
        import cv2

        self.location, self._lock = str(path), threading.Lock()
        self._rewind()
        width, height = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT
        self.size = int(self._capture.get(width)), int(self._capture.get(height))
        check_video(self.location, self.size, 1)
        # Headers only estimate the length.
        self._length = sum(1 for _ in islice(iter(self._capture.grab, False), MAX_FRAMES + 1))
        check_video(self.location, self.size, self._length)
        if not self._length:
            raise InputError(f"{path} is damaged, or is neither an image nor a video.")
        self._rewind()

    def __len__(self) -> int:
        return self._length

    def read(self, index: int) -> np.ndarray:
        with self._lock:
            if index < self._next and index not in self._passed:
                self._rewind()
            while index not in self._passed:  # Threads ask a little out of order.
                is_read, frame = self._capture.read()
                if not is_read:
                    raise InputError(f"{self.location}: frame {self._next} cannot be decoded.")
                self._passed[self._next] = frame
                self._passed.pop(self._next - _MOST_READ_AHEAD, None)
                self._next += 1
            return self._passed.pop(index)[..., ::-1]

    def _rewind(self) -> None:
        import cv2

        self._capture, self._next = cv2.VideoCapture(str(Path(self.location).absolute())), 0
        self._passed: dict[int, np.ndarray] = {}
