"""A trained detector on disk: model.json, test.prototxt, weights.caffemodel, perhaps forest.npz."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf import text_format

from caffe_port.weight_files import write_weights
from fusion_rpn.bdf import BdfDetector
from fusion_rpn.forest_file import read_forest, write_forest
from fusion_rpn.rpn import RpnDetector
from fusion_rpn.settings import BdfSettings, RpnSettings
from msped_core.errors import InputError, MissingFileError, check_version
from msped_core.files import StrPath, parse_json, write_atomically
from msped_core.settings import build, to_plain

FORMAT_VERSION = 1
INDEX, PROTOTXT, WEIGHTS, FOREST = "model.json", "test.prototxt", "weights.caffemodel", "forest.npz"
Detector = RpnDetector | BdfDetector


@dataclass(frozen=True)
class _Index:
    msped_format: int
    rpn: RpnSettings
    bdf: BdfSettings | None = None


def rpn_of(detector: Detector) -> RpnDetector:
    """The detector itself, or the RPN under its forest."""
    return detector.rpn if isinstance(detector, BdfDetector) else detector


def save_detector(detector: Detector, folder: StrPath) -> None:
    """Write the detector's files into `folder`. Until all are there, it holds no model.json."""
    folder, rpn, bdf = Path(folder), rpn_of(detector), None
    (folder / INDEX).unlink(missing_ok=True)
    write_atomically(folder / PROTOTXT, text_format.MessageToString(rpn.definition))
    types = {layer.name: layer.type for layer in rpn.net.model.layers}
    write_weights(rpn.net.weights, folder / WEIGHTS, types)
    if isinstance(detector, BdfDetector):
        write_forest(detector.forest, folder / FOREST)
        bdf = detector.settings
    index = to_plain(_Index(FORMAT_VERSION, rpn.settings, bdf))
    write_atomically(folder / INDEX, json.dumps(index, indent=2) + "\n")


def load_detector(
    source: StrPath,
    weights: StrPath | None = None,
    *,
    forest: StrPath | None = None,
    backend: str = "auto",
    device: str | None = None,
    changes: Mapping[str, Any] | None = None,
) -> Detector:
    """Load a folder that `save_detector` or ``msped train`` wrote, or a prototxt and `weights`.

    A prototxt comes with the settings of the RPN+BF code, and may have that code's `forest`, its
    ``DeepCaltech_otfDetector.mat``. With a folder, the two replace its own. `changes` go to the
    detector's ``modify``.
    """
    changes = changes or {}
    folder = Path(source).parent if Path(source).name == INDEX else Path(source)
    if weights is None or folder.is_dir():
        index = _read_index(folder)
        source, weights = folder / PROTOTXT, weights or folder / WEIGHTS
        forest = forest or (folder / FOREST if index.bdf else None)
    else:
        index = _Index(FORMAT_VERSION, RpnSettings())
    # A net with another number of anchors cannot be opened without their heights.
    heights = changes.get("anchor_heights", index.rpn.anchor_heights)
    settings = build(RpnSettings, to_plain(index.rpn) | {"anchor_heights": heights})
    rpn = RpnDetector(source, weights, settings, backend=backend, device=device)
    detector = BdfDetector(rpn, read_forest(forest), index.bdf) if forest else rpn
    return detector.modify(**changes)


def _read_index(folder: Path) -> _Index:
    if folder.is_file():
        raise InputError(f"{folder} is no model's folder. A prototxt needs its weights as well.")
    if not (path := folder / INDEX).is_file():
        raise MissingFileError(f"{folder} is no folder with a {INDEX}. Has its training finished?")
    content = parse_json(path.read_bytes(), path)
    version = content.get("msped_format") if isinstance(content, dict) else None
    check_version(version, FORMAT_VERSION, path)
    try:
        return build(_Index, content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
