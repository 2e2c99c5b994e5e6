"""Model files: our own ``.npz``, and the toolbox's ``.mat``.

The ``.npz`` holds the forest's four arrays, any LDCF ``filters``, the number ``msped_format``, and
as ``settings`` one JSON text with all else, so the forest never parts from its feature recipe.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from msped_core.downloads import locate
from msped_core.errors import InputError, check_version
from msped_core.files import StrPath, read_arrays, write_arrays
from msped_core.nms import Nms
from msped_core.settings import build, names_of, to_plain
from piotr_port.detector import Detector
from piotr_port.forest import ARRAYS, Forest
from piotr_port.matlab_export import write_matlab_model
from piotr_port.matlab_model import read_matlab_model
from piotr_port.pyramid import Pyramid

FORMAT_VERSION = 1
MODEL_FILE = "model.npz"  # Its name in the folder of a run.
# The one public copy of this model has so much added to every tree that nearly all windows pass.
_OVERCALIBRATED = {"checkerboards-caltech": 0.2}


@dataclass(frozen=True)
class _Settings:
    pyramid: Pyramid
    model_ds: tuple[float, float]
    model_ds_pad: tuple[int, int]
    stride: int
    casc_thr: float
    nms: Nms
    checkerboards: str | None


def load_detector(source: StrPath, data: StrPath | None = None) -> Detector:
    """Load a run's folder, an ``.npz`` or ``.mat`` model, or a published model by its name.

    A published model is looked for in the folder `data`, and otherwise downloaded.
    """
    path = locate(source, "models", data)
    if path.is_dir():
        path /= MODEL_FILE
    if path.suffix.lower() == ".npz":
        return detector_from_arrays(read_arrays(path), path)
    detector = read_matlab_model(path)
    if extra := _OVERCALIBRATED.get(str(source).lower()):
        return detector.modify(casc_cal=-extra)
    return detector


def save_detector(detector: Detector, path: StrPath) -> None:
    """Write an ``.npz`` model, or a ``.mat`` that the toolbox's ``acfDetect`` runs."""
    suffix = Path(path).suffix.lower()
    if suffix == ".npz":
        write_arrays(path, detector_arrays(detector))
    elif suffix == ".mat":
        write_matlab_model(detector, Path(path))
    else:
        raise InputError(f"{path}: the name of a channel-feature model must end in .npz or .mat.")


def forest_arrays(forest: Forest) -> dict[str, Any]:
    """A forest as named arrays, for `write_arrays`."""
    return {name: getattr(forest, name) for name in ARRAYS} | {"length": forest.length or 0}


def forest_from_arrays(arrays: Mapping[str, np.ndarray]) -> Forest:
    """The inverse of `forest_arrays`. A missing array raises `KeyError`."""
    fids, thrs, child, hs = (arrays[name] for name in ARRAYS)
    length = int(arrays["length"].item()) or None
    return Forest(fids, thrs, child, hs, length)


def detector_arrays(detector: Detector) -> dict[str, Any]:
    """A detector as named arrays."""
    settings = to_plain({name: getattr(detector, name) for name in names_of(_Settings)})
    arrays = {"msped_format": FORMAT_VERSION, "settings": json.dumps(settings, indent=2)}
    filters = {} if detector.filters is None else {"filters": detector.filters}
    return arrays | forest_arrays(detector.forest) | filters


def detector_from_arrays(arrays: Mapping[str, np.ndarray], name: StrPath) -> Detector:
    """The inverse of `detector_arrays`, for the file called `name`."""
    check_version(arrays.get("msped_format"), FORMAT_VERSION, name)
    try:
        settings = build(_Settings, dict(json.loads(arrays["settings"].item())))
        return Detector(forest_from_arrays(arrays), filters=arrays.get("filters"), **vars(settings))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{name} is not a channel-feature model of msped: {cause}.") from None
