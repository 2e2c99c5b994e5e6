"""Loads a detector of any kind."""

from pathlib import Path
from typing import Any

import piotr_port
from msped_core.errors import InputError
from msped_core.files import StrPath


def load_detector(source: StrPath, data: StrPath | None = None, **net: Any) -> Any:
    """A run's folder, a model file, or a published model by its name.

    The `net` options are those of `fusion_rpn.load_detector`. With ``weights``, `source` is a
    prototxt.
    """
    folder = Path(source)
    if net.get("weights") or folder.suffix == ".json" or (folder / "model.json").is_file():
        import fusion_rpn

        return fusion_rpn.load_detector(source, **net)
    if net.get("forest") or folder.suffix.lower() == ".prototxt":
        raise InputError("A net needs its prototxt as the model, and its caffemodel as --weights.")
    if folder.is_dir() and not (folder / "model.npz").is_file():
        if (folder / "run.json").is_file():
            raise InputError(f"The run in {folder} is not finished. Repeat its command to resume.")
        raise InputError(f"{folder} holds no model. Name a model file, or the folder of a run.")
    return piotr_port.load_detector(source, data)
