"""Checks the images that users pass, and brings them into the layout of the kernels."""

import numpy as np

from msped_core.errors import InputError
from msped_core.kernels import kernel
from piotr_port.color import GRAY_WEIGHTS
from piotr_port.thermal import amplify


def prepare_pair(
    visible: np.ndarray, thermal: np.ndarray | None, gain: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """A column-major H x W x 3 colour image, and an H x W thermal image with its `gain`."""
    visible, thermal = checked_pair(visible, thermal)
    if thermal is not None:
        thermal = amplify(gray_image(thermal), gain)
    planes = _transposed(visible)
    return (planes if len(planes) == 3 else planes.repeat(3, axis=0)).T, thermal


def checked_pair(
    visible: np.ndarray, thermal: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Both images as H x W x C, if they are uint8 and of one size."""
    visible = _checked(visible, "visible")
    if thermal is not None:
        thermal = _checked(thermal, "thermal")
        if thermal.shape[:2] != visible.shape[:2]:
            raise InputError(
                f"The visible image is {_size(visible)} but the thermal image is {_size(thermal)}. "
                "A pair must be aligned and of one size."
            )
    return visible, thermal


def gray_image(image: np.ndarray) -> np.ndarray:
    """One column-major plane from a grey or an RGB uint8 image."""
    planes = _transposed(np.atleast_3d(image))
    return (planes[0] if len(planes) == 1 else _gray(planes)).T


def _transposed(image: np.ndarray) -> np.ndarray:
    """The same as `to_planes`, but several times as fast on bytes that are stored row by row."""
    import cv2  # Scoring needs this package too, but no images.

    planes = np.empty(image.shape[::-1], np.uint8)
    for plane, source in zip(planes, cv2.split(np.ascontiguousarray(image)), strict=True):
        cv2.transpose(source, plane)
    return planes


@kernel
def _gray(planes: np.ndarray) -> np.ndarray:
    """MATLAB's ``rgb2gray``. KAIST stores thermal images with three planes that differ a little."""
    red, green, blue = GRAY_WEIGHTS
    _, width, height = planes.shape
    gray = np.empty((width, height), np.uint8)
    for x in range(width):
        for y in range(height):
            level = red * planes[0, x, y] + green * planes[1, x, y] + blue * planes[2, x, y]
            gray[x, y] = np.int32(level + 0.5)
    return gray


def _checked(image: np.ndarray, what: str) -> np.ndarray:
    image = np.asarray(image)
    if image.size == 0 or image.ndim < 2 or image.shape[2:] not in [(), (1,), (3,)]:
        raise InputError(
            f"The {what} image must be an array of shape H x W or H x W x 3, not {image.shape}."
        )
    if image.dtype != np.uint8:
        raise InputError(
            f"The {what} image must be uint8, not {image.dtype}. Scale it to 0..255 first: "
            "no scaling is right for every camera."
        )
    return np.atleast_3d(image)


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
