"""From a pair of images to the inputs of a net."""

from collections.abc import Sequence

import cv2
import numpy as np

from fusion_rpn.settings import SPECTRA, RpnSettings
from msped_core.errors import InputError
from msped_core.rounding import round_half_away
from piotr_port.images import checked_pair

Size = tuple[int, int]  # Height and width.
MIN_SIDE, MAX_PIXELS = 16, 2**24


def scale_of(size: Size, settings: RpnSettings) -> float:
    """The factor by which an image of this size is enlarged."""
    if not settings.short_side:
        return settings.scale
    scale = settings.short_side / min(size)
    is_too_long = round_half_away(scale * max(size)) > settings.max_side
    return settings.max_side / max(size) if is_too_long else scale


def input_size(size: Size, settings: RpnSettings) -> Size:
    """The size at which the net sees an image."""
    height, width = map(int, round_half_away(np.multiply(size, scale_of(size, settings))))
    if min(height, width) < MIN_SIDE or height * width > MAX_PIXELS:
        raise InputError(
            f"An image of {size[1]}x{size[0]} would reach the net as {width}x{height}, which takes "
            f"from {MIN_SIDE} pixels a side to {MAX_PIXELS:,} in all. Set another scale."
        )
    return height, width


def prepare(image: np.ndarray, settings: RpnSettings) -> np.ndarray:
    """A grey or RGB uint8 image as 1 x 3 x H x W: BGR, without its mean, and enlarged.

    The enlargement is bilinear and never antialiased. In memory the channels stay last.
    """
    height, width = input_size(image.shape[:2], settings)
    is_colour = image.shape[2:] == (3,)
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR if is_colour else cv2.COLOR_GRAY2BGR)
    means = np.tile(np.array(settings.mean[::-1], np.float32), bgr.shape[1])
    rows = bgr.reshape(len(bgr), -1) - means  # Whole rows are several times as fast as pixels.
    resized = cv2.resize(rows.reshape(bgr.shape), (width, height), interpolation=cv2.INTER_LINEAR)
    return resized.transpose(2, 0, 1)[None]


def spectra(inputs: Sequence[str], settings: RpnSettings) -> dict[str, str]:
    """The spectrum of each image input of a net. Of two, the first is the visible one."""
    order = [settings.spectrum] if len(inputs) == 1 else list(SPECTRA)
    return dict(zip(inputs, order, strict=True))


def net_inputs(
    inputs: Sequence[str], visible: np.ndarray, thermal: np.ndarray | None, settings: RpnSettings
) -> dict[str, np.ndarray]:
    """The prepared image for each of a net's one or two image `inputs`."""
    images = dict(zip(SPECTRA, checked_pair(visible, thermal), strict=True))
    prepared = {}
    for name, spectrum in spectra(inputs, settings).items():
        if (image := images[spectrum]) is None:
            raise InputError("This model needs a thermal image, and none was given.")
        prepared[name] = prepare(image, settings)
    return prepared
