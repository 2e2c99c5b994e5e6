"""Reads image files."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from msped_core.errors import InputError

MAX_PIXELS = 2**26


def read_image(path: Path) -> np.ndarray:
    """The pixels as they are stored, H x W or H x W x C, with colours in RGB order."""
    return decode_image(path.read_bytes(), str(path))


def decode_image(data: bytes, name: str) -> np.ndarray:
    """`read_image`, for the contents of the file called `name`."""
    image = _decode(data) if _looks_whole(data, name) else None
    if image is None:
        raise InputError(f"{name} is damaged, or is not a PNG, JPEG, BMP or TIFF image.")
    if image.ndim == 2:
        return image
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB if image.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)


def _looks_whole(data: bytes, name: str) -> bool:
    """Check the size and the checksums with Pillow, since OpenCV cannot without decoding."""
    too_large = InputError(f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down.")
    try:
        header = Image.open(io.BytesIO(data))
    except Image.DecompressionBombError:
        raise too_large from None
    except Exception:  # OpenCV knows more kinds of TIFF than Pillow does.
        return not data.startswith(b"\x89PNG")
    if header.width * header.height > MAX_PIXELS:
        raise too_large
    try:
        header.verify()
    except Exception:  # Pillow reports damage with errors of many types.
        return False
    return True


def _decode(data: bytes) -> np.ndarray | None:
    try:
        return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        return None
