"""Reads the ``.mat`` files that the toolbox's ``acfTrain`` and KAIST's add-on save."""

from pathlib import Path
from typing import Any

import numpy as np

from msped_core.errors import InputError
from msped_core.matfile import function_name, read_mat, struct, structs, text
from msped_core.nms import Nms
from msped_core.settings import build
from piotr_port.channels import Channels
from piotr_port.detector import Detector
from piotr_port.forest import Forest
from piotr_port.padding import Fill
from piotr_port.pyramid import Pyramid
from piotr_port.thermal import KAIST_GAIN, THERMAL_CHANNELS

Struct = dict[str, np.ndarray]
_THERMAL_GAINS = {"imread": 1.0, "imreadHistEq": KAIST_GAIN}


def read_matlab_model(path: Path) -> Detector:
    """Functions that the file names are matched with our own and never run."""
    variables = read_mat(path.read_bytes(), str(path))
    try:
        return _detector(struct(variables["detector"]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (KeyError, ValueError, TypeError, IndexError, OverflowError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is not a model saved by acfTrain: {cause}.") from None


def _detector(detector: Struct) -> Detector:
    options, trees = struct(detector["opts"]), struct(detector["clf"])
    filters = options.get("filters", np.empty(0))
    if filters.size:  # MATLAB drops a last axis of length 1.
        filters = filters.astype(np.float32).reshape((*filters.shape, 1, 1)[:4])
    pyramid = _pyramid(struct(options["pPyramid"]), function_name(options["imreadf"]))
    return Detector(
        Forest(trees["fids"], trees["thrs"], trees["child"], trees["hs"]),
        pyramid,
        model_ds=_pair(options["modelDs"], float),
        model_ds_pad=_pair(options["modelDsPad"], int),
        stride=int(options["stride"].item()),
        casc_thr=float(options["cascThr"].item()),
        nms=_nms(struct(options["pNms"])) if options["pNms"].size else Nms("none"),
        filters=filters if filters.size else None,
        checkerboards="released" if pyramid.channels.zhang_2015 else None,
    )


def _pyramid(pyramid: Struct, reader: str) -> Pyramid:
    if reader not in _THERMAL_GAINS:
        raise InputError(f"The model reads its images with {reader}, which msped does not have.")
    settings = struct(pyramid["pChns"])
    channels = _channels(settings, _THERMAL_GAINS[reader])
    is_kaist = reader != "imread" or bool(channels.thermal)
    return Pyramid(
        channels,
        n_per_oct=int(pyramid["nPerOct"].item()),
        n_oct_up=int(pyramid["nOctUp"].item()),
        n_approx=int(pyramid["nApprox"].item()),
        lambdas=tuple(pyramid["lambdas"].astype(float).ravel().tolist()),
        pad=_pair(pyramid["pad"], int),
        min_ds=_pair(pyramid["minDs"], float),
        smooth=float(pyramid["smooth"].item()),
        convert_first=not is_kaist,
    )


def _channels(channels: Struct, thermal_gain: float) -> Channels:
    color, gradient, histogram = (
        struct(channels[name]) for name in ("pColor", "pGradMag", "pGradHist")
    )
    custom = [entry for entry in structs(channels["pCustom"]) if entry["enabled"].item()]
    return Channels(
        shrink=int(channels["shrink"].item()),
        color=bool(color["enabled"].item()),
        color_space=text(color["colorSpace"]).lower(),
        color_smooth=float(color["smooth"].item()),
        magnitude=bool(gradient["enabled"].item()),
        color_chn=int(gradient["colorChn"].item()),
        norm_rad=int(gradient["normRad"].item()),
        norm_const=float(gradient["normConst"].item()),
        full="full" in gradient and bool(gradient["full"].item()),
        histogram=bool(histogram["enabled"].item()),
        bin_size=int(histogram["binSize"].item()) if histogram["binSize"].size else None,
        n_orients=int(histogram["nOrients"].item()),
        soft_bin=int(histogram["softBin"].item()),
        use_hog=int(histogram["useHog"].item()),
        clip_hog=float(histogram["clipHog"].item()),
        thermal=tuple(_thermal_channel(function_name(entry["hFunc"])) for entry in custom),
        thermal_gain=thermal_gain,
        thermal_pad_with=tuple(_fill(entry["padWith"]) for entry in custom),
        zhang_2015="cbin" in channels,  # Only the Checkerboards release has this setting.
    )


def _thermal_channel(function: str) -> str:
    for name, channel in THERMAL_CHANNELS.items():
        if channel.matlab_name == function:
            return name
    raise InputError(f"The model has the custom channel {function}, which msped does not have.")


def _fill(value: np.ndarray) -> Fill:
    """The 2017 model leaves this empty, which is taken as zero."""
    if value.size == 0:
        return 0
    return text(value) if value.dtype.kind == "U" else float(value.item())


def _nms(given: Struct) -> Nms:
    readers: dict[str, Any] = {
        "type": text,
        "ovrDnm": text,
        "radii": lambda value: tuple(value.ravel().tolist()),
        "resize": lambda cells: tuple(cell.item() for cell in cells.ravel()),
    }
    settings = {
        name.replace("ovrDnm", "ovr_dnm"): readers.get(name, np.ndarray.item)(value)
        for name, value in given.items()
        if value.size
    }
    if "separate" in settings:
        settings["separate"] = bool(settings["separate"])
    return build(Nms, settings, "NMS setting")


def _pair(value: np.ndarray, kind: type) -> tuple[Any, Any]:
    height, width = np.broadcast_to(value.ravel(), 2)
    return kind(height), kind(width)
