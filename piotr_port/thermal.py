"""The thermal channels of Hwang et al. 2015 (thesis 5.1.3). Each takes an H x W uint8 image."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from msped_core.rounding import round_half_away
from piotr_port.block_histograms import fhog
from piotr_port.gradients import gradient_magnitude
from piotr_port.histograms import gradient_histogram
from piotr_port.resampling import resample

# KAIST's reader is called imreadHistEq but does not equalise: it multiplies by this.
KAIST_GAIN = 255 / 141
_CELL = 2


def amplify(thermal: np.ndarray, gain: float = KAIST_GAIN) -> np.ndarray:
    """Multiply a uint8 image by `gain`, with rounding and saturation."""
    table = round_half_away(np.arange(256) * gain).clip(0, 255).astype(np.uint8)
    return table.take(thermal.T).T


def thermal_intensity(thermal: np.ndarray) -> np.ndarray:
    """T: the image itself, as float32. Unlike the colour channels it stays in 0..255."""
    return thermal.astype(np.float32)


def thermal_magnitude(thermal: np.ndarray) -> np.ndarray:
    """TM: the normalised gradient magnitude, H x W."""
    return gradient_magnitude(thermal, norm_rad=5)[0]


def thermal_gradients(thermal: np.ndarray) -> np.ndarray:
    """TM and then TO, its six orientations, on cells of two pixels: H/2 x W/2 x 7."""
    magnitude, angle = gradient_magnitude(thermal, norm_rad=5)
    orientations = gradient_histogram(magnitude, angle, _CELL, n_orients=6, soft_bin=1)
    height, width, _ = orientations.shape
    return np.concatenate([resample(magnitude, (height, width)).T[None], orientations.T]).T


def thermal_hog(thermal: np.ndarray) -> np.ndarray:
    """THOG: `fhog` of the image scaled to 0..1, on cells of two pixels: H/2 x W/2 x 32."""
    return fhog(*gradient_magnitude(thermal / np.float32(255), full=True), _CELL)


class ThermalChannel(NamedTuple):
    """A kind of thermal channel, and the name of its function in KAIST's MATLAB code."""

    compute: Callable[[np.ndarray], np.ndarray]
    depth: int
    matlab_name: str


THERMAL_CHANNELS = {
    "T": ThermalChannel(thermal_intensity, 1, "TRaw"),
    "TM": ThermalChannel(thermal_magnitude, 1, "TMag"),
    "TM+TO": ThermalChannel(thermal_gradients, 7, "TMagTOri"),
    "THOG": ThermalChannel(thermal_hog, 32, "THog"),
}
