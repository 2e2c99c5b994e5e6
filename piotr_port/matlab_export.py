"""Writes a detector as the ``.mat`` file that the toolbox, or KAIST's version of it, runs."""

from pathlib import Path
from typing import Any

import numpy as np

from msped_core.drafts import atomic
from msped_core.errors import InputError
from msped_core.nms import Nms
from piotr_port.channels import Channels
from piotr_port.detector import Detector
from piotr_port.pyramid import Pyramid
from piotr_port.thermal import KAIST_GAIN, THERMAL_CHANNELS

_CUSTOM = [(name, object) for name in ("enabled", "name", "hFunc", "pFunc", "padWith")]
_NO_CELLS = np.empty((0, 0), object)


def write_matlab_model(detector: Detector, path: Path) -> None:
    """Functions are stored by name, which ``feval`` takes as it does a handle."""
    from scipy.io import savemat

    if detector.checkerboards or detector.pyramid.channels.zhang_2015:
        raise InputError("The toolbox cannot run a Checkerboards model. Save it as .npz.")
    forest = detector.forest
    options = {
        "pPyramid": _pyramid(detector.pyramid),
        "filters": np.empty((0, 0)) if detector.filters is None else detector.filters,
        "modelDs": detector.model_ds,
        "modelDsPad": detector.model_ds_pad,
        "pNms": _nms(detector.nms),
        "stride": detector.stride,
        "cascThr": detector.casc_thr,
        "cascCal": 0,  # It is in the trees already.
        "imreadf": _reader(detector.pyramid),
        "imreadp": _NO_CELLS,
    }
    trees = {
        "fids": forest.fids.astype(np.uint32),
        "thrs": forest.thrs.astype(np.float32),
        "child": forest.child.astype(np.uint32),
        "hs": forest.hs.astype(np.float32),
        "treeDepth": np.uint32(0),  # The trees need not be complete.
    }
    with atomic(path) as draft, draft.open("wb") as file:
        savemat(file, {"detector": {"opts": _doubles(options), "clf": trees}}, do_compression=True)


def _reader(pyramid: Pyramid) -> str:
    """The function that reads images decides the gain, and tells the two toolboxes apart."""
    channels = pyramid.channels
    if not channels.thermal:
        return "imread" if pyramid.convert_first else "imreadHistEq"
    if pyramid.convert_first or channels.thermal_gain not in (1, KAIST_GAIN):
        raise InputError(
            "KAIST's toolbox needs convert_first = false, and a thermal_gain of 1 or 255/141. "
            "Save this model as .npz."
        )
    return "imread" if channels.thermal_gain == 1 else "imreadHistEq"


def _pyramid(pyramid: Pyramid) -> dict[str, Any]:
    return {
        "pChns": _channels(pyramid.channels),
        "nPerOct": pyramid.n_per_oct,
        "nOctUp": pyramid.n_oct_up,
        "nApprox": pyramid.period - 1,
        "lambdas": pyramid.lambdas,
        "pad": pyramid.pad,
        "minDs": np.maximum(pyramid.min_ds, 4.0 * pyramid.channels.shrink),
        "smooth": pyramid.smooth,
        "concat": 1,
        "complete": 1,
    }


def _channels(channels: Channels) -> dict[str, Any]:
    custom = np.empty((1, len(channels.thermal)), _CUSTOM)
    for k, kind in enumerate(kind for kind in channels.types if kind.name in THERMAL_CHANNELS):
        function = THERMAL_CHANNELS[kind.name].matlab_name
        custom[0, k] = 1.0, kind.name, function, _NO_CELLS, _doubles(kind.pad_with)
    return {
        "shrink": channels.shrink,
        "pColor": {
            "enabled": channels.color,
            "smooth": channels.color_smooth,
            "colorSpace": channels.color_space,
        },
        "pGradMag": {
            "enabled": channels.magnitude,
            "colorChn": channels.color_chn,
            "normRad": channels.norm_rad,
            "normConst": channels.norm_const,
            "full": channels.full,
        },
        "pGradHist": {
            "enabled": channels.histogram,
            "binSize": channels.bin_size or (),
            "nOrients": channels.n_orients,
            "softBin": channels.soft_bin,
            "useHog": channels.use_hog,
            "clipHog": channels.clip_hog,
        },
        "pCustom": custom,
        "complete": 1,
    }


def _nms(nms: Nms) -> dict[str, Any]:
    settings = {name.replace("ovr_dnm", "ovrDnm"): value for name, value in vars(nms).items()}
    settings["resize"] = np.array([float(factor) for factor in nms.resize], object)
    return {name: value for name, value in settings.items() if value is not None}


def _doubles(value: Any) -> Any:
    """MATLAB's integers round every quotient, so settings must be doubles."""
    if isinstance(value, dict):
        return {name: _doubles(inner) for name, inner in value.items()}
    return np.array(value, float) if isinstance(value, int | float | tuple) else value
