"""What training measures on the positive windows first: lambdas, and the filters of LDCF."""

from dataclasses import replace

import numpy as np

from msped_core.errors import InputError
from piotr_port.pyramid import Level, Pyramid
from piotr_port.windows import Windows, as_pair

_FAINT = 1 / 50


def fit_lambdas(windows: Windows, places: np.ndarray, convert_first: bool) -> tuple[float, ...]:
    """For each kind of channel, the power by which its mean follows the scale: ``chnsScaling``.

    Thermal kinds are measured on the thermal image, as for the 2015 model. KAIST's code of 2017
    measures them on a colour plane by mistake.
    """
    channels = replace(windows.channels, thermal_gain=1)  # The windows have the gain already.
    exact = Pyramid(channels, n_approx=0, min_ds=(8, 8), smooth=0, convert_first=convert_first)

    def means_of(level: Level) -> list[float]:
        planes = level.channels.mean(axis=(0, 1))
        return [planes[kind.span].mean() for kind in channels.types]

    measured = windows.map(lambda w: exact.map(means_of, *as_pair(w)), places, "Fitting lambdas")
    means = np.array([each for _, of_frame in measured for each in of_frame], np.float64)
    means[..., means[:, 0].max(axis=0) <= 0] = 1  # A blank kind has no exponent; any will do.
    means = means[(means[:, 0] > _FAINT * means[:, 0].max(axis=0)).all(axis=1)]
    if not len(means):
        raise InputError("Every person is blank in some channel, so lambdas must be given.")
    ratios = np.maximum((means[:, 1:] / means[:, :1]).mean(axis=0), 1e-9)
    octaves = -np.log2([scale.factor for scale in exact.scales(windows.size)[1:]])
    return tuple(np.polyfit(octaves, np.log2(ratios), 1)[0].round(5).tolist())


def fit_ldcf_filters(planes: np.ndarray, side: int, count: int) -> np.ndarray:
    """From N x C x W x H planes, the side x side x C x `count` filters of Nam et al. 2014.

    They are the main eigenvectors of the covariance of a channel's patches, which is taken from
    its circular autocorrelation. Windows in which the channel is faint are left out if others
    remain.
    """
    filters = np.empty((side, side, planes.shape[1], count), np.float32)
    y, x = np.indices((side, side)).reshape(2, -1)
    for channel, windows in enumerate(planes.transpose(1, 0, 3, 2)):
        means = windows.mean(axis=(1, 2))
        clear = windows[means > _FAINT] if (means > _FAINT).any() else windows
        power = (np.abs(np.fft.fft2(clear - means.mean())) ** 2).mean(axis=0, dtype=np.float64)
        correlation = np.fft.ifft2(power).real
        _, vectors = np.linalg.eigh(correlation[y[:, None] - y, x[:, None] - x])
        strongest = vectors[:, ::-1][:, :count].reshape(side, side, count)
        filters[:, :, channel] = strongest[::-1, ::-1]  # They are applied by convolution.
    return filters
