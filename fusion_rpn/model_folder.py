"""A trained detector on disk: model.json, test.prototxt and weights.caffemodel."""

import json
from dataclasses import asdict
from pathlib import Path

from google.protobuf import text_format

from caffe_port.weight_files import write_weights
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.settings import RpnSettings
from msped_core.errors import InputError, MissingFileError
from msped_core.files import StrPath, parse_json, write_atomically
from msped_core.settings import build

FORMAT_VERSION = 1
INDEX, PROTOTXT, WEIGHTS = "model.json", "test.prototxt", "weights.caffemodel"


def save_detector(detector: RpnDetector, folder: StrPath) -> None:
    """Write the detector's files into `folder`. Until all are there, it holds no model.json."""
    folder = Path(folder)
    (folder / INDEX).unlink(missing_ok=True)
    write_atomically(folder / PROTOTXT, text_format.MessageToString(detector.definition))
    types = {layer.name: layer.type for layer in detector.net.model.layers}
    write_weights(detector.net.weights, folder / WEIGHTS, types)
    index = {"msped_format": FORMAT_VERSION, "rpn": asdict(detector.settings)}
    write_atomically(folder / INDEX, json.dumps(index, indent=2) + "\n")


def load_detector(
    source: StrPath,
    weights: StrPath | None = None,
    *,
    backend: str = "auto",
    device: str | None = None,
) -> RpnDetector:
    """Load a folder that `save_detector` or ``msped train`` wrote, or a prototxt and `weights`."""
    if weights is not None:
        return RpnDetector(source, weights, backend=backend, device=device)
    folder = Path(source).parent if Path(source).name == INDEX else Path(source)
    if not (path := folder / INDEX).is_file():
        raise MissingFileError(f"{source} is no folder with a {INDEX}. Has its training finished?")
    index = parse_json(path.read_bytes(), path)
    try:
        settings = build(RpnSettings, index["rpn"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return RpnDetector(
        folder / PROTOTXT, folder / WEIGHTS, settings, backend=backend, device=device
    )
