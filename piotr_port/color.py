"""Colour spaces: the toolbox's ``rgbConvert``."""

from functools import cache

import numpy as np
from numpy import float32 as f32

from msped_core.errors import InputError, check_choice
from msped_core.kernels import kernel
from piotr_port.planes import to_planes

COLOR_SPACES = ("luv", "gray", "hsv", "rgb", "orig")
GRAY_WEIGHTS = (0.2989360213, 0.5870430745, 0.1140209043)

_RGB_TO_XYZ = np.array(
    [
        [0.430574, 0.341550, 0.178325],
        [0.222015, 0.706655, 0.071330],
        [0.020183, 0.129553, 0.939180],
    ],
    f32,
)
_WHITE_U, _WHITE_V = f32(13) * f32(0.197833), f32(13) * f32(0.468331)
_LUV_SCALE = f32(1) / f32(270)
_U_OFFSET, _V_OFFSET = f32(88) * _LUV_SCALE, f32(134) * _LUV_SCALE
_LIGHTNESS_STEPS = 1024


def rgb_convert(image: np.ndarray, color_space: str = "luv") -> np.ndarray:
    """Convert an RGB image, uint8 or float in 0..1, to float32 in about 0..1.

    ``luv`` is CIE L*u*v* with no gamma step, divided by 270, with u and v moved up by 88 and 134.
    ``gray`` is one plane, H x W. ``hsv`` has its hue in turns. ``rgb`` and ``orig`` only rescale.
    A grey image counts as three equal planes, except for ``gray`` and ``orig``.
    """
    check_choice("colour space", color_space, COLOR_SPACES)
    is_bytes = image.dtype == np.uint8
    if not is_bytes and image.dtype.kind != "f":
        raise InputError(f"An image must be uint8 or float in 0..1, not {image.dtype}.")
    planes = to_planes(image, np.uint8 if is_bytes else f32)
    unit = f32(1) / f32(255) if is_bytes else f32(1)
    if len(planes) == 1 and color_space in ("gray", "orig"):
        return (planes[0] * unit).T
    if color_space == "orig":
        return (planes * unit).T
    if len(planes) == 1:
        planes = planes.repeat(3, axis=0)
    if len(planes) != 3:
        raise InputError(f"A colour image has 3 channels, but this one has {len(planes)}.")
    if not is_bytes and not (planes.min() >= 0 and planes.max() <= 1.001):
        raise InputError("A float image must lie in 0..1. Divide it by 255, or pass it as uint8.")

    if color_space == "luv":
        luv = np.empty(planes.shape, f32)
        _luv(planes.reshape(3, -1), _RGB_TO_XYZ * unit, _lightness(), luv.reshape(3, -1))
        return luv.T
    if color_space == "gray":
        red, green, blue = planes * (np.array(GRAY_WEIGHTS, f32) * unit)[:, None, None]
        return (red + green + blue).T
    return (_hsv(planes.astype(f32), unit) if color_space == "hsv" else planes * unit).T


@cache
def _lightness() -> np.ndarray:
    """L* / 270 for each step of luminance. The toolbox looks it up and does not interpolate."""
    luminance = np.linspace(0, 1, _LIGHTNESS_STEPS + 1)
    bright = f32(116) * np.cbrt(luminance).astype(f32) - f32(16)
    dark = luminance.astype(f32) * f32((29 / 3) ** 3)
    return np.where(luminance > (6 / 29) ** 3, bright, dark) * _LUV_SCALE


@kernel
def _luv(rgb: np.ndarray, to_xyz: np.ndarray, lightness: np.ndarray, luv: np.ndarray) -> None:
    (xr, xg, xb), (yr, yg, yb), (zr, zg, zb) = to_xyz[0], to_xyz[1], to_xyz[2]
    # The look-up has a loop of its own, so that the arithmetic is vectorised.
    for i in range(rgb.shape[1]):
        red, green, blue = f32(rgb[0, i]), f32(rgb[1, i]), f32(rgb[2, i])
        x = xr * red + xg * green + xb * blue
        y = yr * red + yg * green + yb * blue
        z = zr * red + zg * green + zb * blue
        inverse = f32(1) / (x + (f32(1e-35) + (f32(15) * y + f32(3) * z)))
        luv[0, i] = min(y, f32(1)) * f32(_LIGHTNESS_STEPS)
        luv[1, i] = f32(52) * x * inverse - _WHITE_U
        luv[2, i] = f32(117) * y * inverse - _WHITE_V
    for i in range(rgb.shape[1]):
        light = lightness[np.uint32(luv[0, i])]
        luv[0, i] = light
        luv[1, i] = light * luv[1, i] + _U_OFFSET
        luv[2, i] = light * luv[2, i] + _V_OFFSET


def _hsv(rgb: np.ndarray, unit: np.float32) -> np.ndarray:
    red, green, blue = rgb
    high, low = rgb.max(axis=0), rgb.min(axis=0)
    is_gray = high == low
    spread = np.where(is_gray, 1, high - low)
    sixths = np.select(
        [red == high, green == high],
        [((green - blue) / spread + 6) % 6, (blue - red) / spread + 2],
        (red - green) / spread + 4,
    )
    saturation = np.where(is_gray, 0, 1 - low / np.where(is_gray, 1, high))
    return np.stack([sixths * f32(1 / 6), saturation, high * unit])
