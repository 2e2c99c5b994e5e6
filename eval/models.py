"""Loads a detector of any kind, and runs it on a data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import piotr_port
import prototxt
from msped_core.errors import InputError
from msped_core.files import StrPath
from msped_core.progress import track
from msped_eval.datasets import Dataset
from msped_eval.detections import Detections
from msped_eval.preparation import as_trained
from msped_eval.running import detect_frames


def detect(
    model: StrPath, frames: Dataset, data: StrPath | None = None, /, **changes: Any
) -> Detections:
    """Run a model on all frames, as ``msped detect`` does. The arguments are `load_detector`'s.

    A run brings along the `thermal_range` and `resize_thermal` that it was trained with.
    """
    frames = as_trained(frames, model)
    frames.check_images()
    found = detect_frames(load_detector(model, data, changes), frames)
    boxes = track(found, f"Running {model}", len(frames))
    return Detections.from_frames(dict(zip(frames.names, boxes, strict=True)), str(model))


def load_detector(
    source: StrPath,
    data: StrPath | None = None,
    changes: Mapping[str, Any] | None = None,
    **net: Any,
) -> Any:
    """A run's folder, a model file, or a published model by its name, after ``modify(**changes)``.

    The `net` options are those of `fusion_rpn.load_detector`, and mean nothing to a model on
    channel features. With ``weights``, `source` is a prototxt or the name of one of the thesis's.
    """
    path = Path(source)
    is_our_net = not path.exists() and f"{source}/test" in prototxt.names()
    if net.get("weights") or path.name == "model.json" or (path / "model.json").is_file():
        import fusion_rpn

        source = prototxt.path(str(source)) if is_our_net else source
        return fusion_rpn.load_detector(source, changes=changes, **net)
    if is_our_net:
        raise InputError(f"{source} comes without weights. Train it, or give yours as --weights.")
    if net.get("forest") or path.suffix.lower() in (".prototxt", ".caffemodel"):
        raise InputError("A net needs its prototxt as the model, and its caffemodel as --weights.")
    if path.is_dir() and not (path / "model.npz").is_file():
        if (path / "run.json").is_file():
            raise InputError(f"The run in {path} is not finished. Repeat its command to resume.")
        raise InputError(f"{path} holds no model. Name a model file, or the folder of a run.")
    detector = piotr_port.load_detector(source, data)
    return detector.modify(**changes) if changes else detector
