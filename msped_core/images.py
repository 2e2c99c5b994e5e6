"""Reads image files."""

from pathlib import Path

import cv2
import numpy as np

from msped_core.errors import InputError


def read_image(path: Path) -> np.ndarray:
    """The pixels as they are stored, H x W or H x W x C, with colours in RGB order."""
    return decode_image(path.read_bytes(), str(path))


def decode_image(data: bytes, name: str) -> np.ndarray:
    """`read_image`, for the contents of the file called `name`."""
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{name} is damaged, or is not a PNG, JPEG, BMP or TIFF image.")
    if image.ndim == 2:
        return image
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
