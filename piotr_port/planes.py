"""The memory layout that all channel functions share.

Public functions take and return images of shape H x W x C, or H x W for a single plane. What they
return is column-major, as in MATLAB, so that its transpose is a contiguous stack of *planes* of
shape C x W x H. Kernels work on planes, and passing one result on to the next copies nothing.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from msped_core.errors import InputError


def to_planes(image: ArrayLike, dtype: DTypeLike = np.float32, smallest: int = 1) -> np.ndarray:
    """The C x W x H planes of an image whose sides are at least `smallest` pixels long."""
    array = np.asarray(image)
    if array.ndim not in (2, 3) or array.size == 0 or min(array.shape[:2]) < smallest:
        raise InputError(
            f"Expected an H x W or H x W x C image of at least {smallest} x {smallest} pixels, "
            f"not an array of shape {array.shape}."
        )
    planes = np.ascontiguousarray(array.T, dtype)
    return planes if array.ndim == 3 else planes[None]


def to_image(planes: np.ndarray, like: ArrayLike) -> np.ndarray:
    """The image made of `planes`, with a channel axis if `like` has one."""
    return planes.T if np.ndim(like) == 3 else planes[0].T
