"""Norpix ``.seq`` videos, as Caltech and KAIST publish them."""

import io
import struct
from functools import cached_property

import numpy as np

from msped_core.errors import InputError
from msped_eval.datasets.packed import File
from msped_eval.datasets.pictures import MAX_FRAMES, check_video

_HEADER_BYTES, _MAGIC = 1024, 0xFEED
_RAW_DEPTHS = {100: 1, 200: 3}  # Grey, and BGR.
_COMPRESSED = (102, 201, 1, 2)  # JPEG and PNG, each grey or in colour.
_TIME_STAMP_BYTES = 8


class Seq:
    """One video. A frame is found from the lengths of those before it, and only it is read."""

    def __init__(self, file: File) -> None:
        self.file, self.location = file, file.location
        with file.open_to_seek() as opened:
            header = opened.read(_HEADER_BYTES)
            self._end = opened.seek(0, io.SEEK_END)
        if len(header) < _HEADER_BYTES or struct.unpack_from("<I", header)[0] != _MAGIC:
            raise InputError(f"{self.location} is not a Norpix .seq file.")
        width, height, bits, _, _, self._format, self._count, _, self._step = struct.unpack_from(
            "<9I", header, 548
        )
        self.size = width, height
        check_video(self.location, self.size, self._count)
        self._depth = _RAW_DEPTHS.get(self._format, 0)
        is_raw = (
            self._depth
            and bits == 8 * self._depth
            and self._step >= width * height * self._depth > 0
        )
        if not (is_raw or self._format in _COMPRESSED):
            raise InputError(
                f"{self.location} has image format {self._format} with {bits} bits. "
                "JPEG, PNG and raw frames of 8 bits per channel can be read."
            )

    def __len__(self) -> int:
        return len(self._spans)

    def read(self, index: int) -> np.ndarray:
        """The frame with this index, from 0."""
        from msped_core.images import decode_image

        start, length = self._spans[index]
        with self.file.open_to_seek() as opened:
            opened.seek(start)
            data = opened.read(length)
        if not self._depth:
            return decode_image(data, f"{self.location}, frame {index}")
        pixels = np.frombuffer(data, np.uint8).reshape(*self.size[::-1], self._depth)
        return pixels[..., ::-1] if self._depth == 3 else pixels[..., 0]

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        """The start and the length of each frame's image. A count of 0 means up to the end."""
        if self._depth:
            length = self.size[0] * self.size[1] * self._depth
            starts = range(_HEADER_BYTES, self._end - length + 1, self._step)
            spans = [(start, length) for start in starts[: self._count or MAX_FRAMES + 1]]
        else:
            spans = self._walk()
        check_video(self.location, self.size, len(spans))
        if len(spans) < max(self._count, 1):
            raise InputError(
                f"{self.location} is cut short: it has {len(spans)} of {self._count} frames. "
                "Copy or download it again."
            )
        return spans

    def _walk(self) -> list[tuple[int, int]]:
        spans: list[tuple[int, int]] = []
        at, gap = _HEADER_BYTES, _TIME_STAMP_BYTES
        with self.file.open_to_seek() as opened:
            while at + 4 <= self._end and len(spans) < (self._count or MAX_FRAMES + 1):
                opened.seek(at)
                length = int.from_bytes(opened.read(4), "little")  # It counts its own four bytes.
                if length == 0 and len(spans) == 1 and gap == _TIME_STAMP_BYTES:
                    at, gap = at + 8, gap + 8  # Some writers pad each time stamp with zeros.
                    continue
                if length <= 4 or at + length > self._end:
                    break
                spans.append((at + 4, length - 4))
                at += length + gap
        return spans
