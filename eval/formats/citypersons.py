"""CityPersons' ``anno_train.mat`` and ``anno_val.mat``."""

from dataclasses import replace

import numpy as np

from msped_core.errors import InputError
from msped_core.matfile import struct, text
from msped_eval.annotations import Annotations, Labelled, occlusion_level
from msped_eval.frames import frame_name

SIZE = (2048, 1024)
# Only class 1 counts. The others are ignore regions, riders, sitting and other persons, and groups.
_LABELS = {1: "person", 2: "cyclist", 5: "people"}


def holds_labels(variables: dict[str, np.ndarray]) -> bool:
    """Whether a MAT file is one of CityPersons'."""
    return any(name.startswith("anno_") for name in variables)


def read_annotations(variables: dict[str, np.ndarray], name: str) -> Annotations:
    """Each image has rows of class, x, y, w, h, instance, and the visible x, y, w, h."""
    frames = {}
    try:
        for cell in next(v for key, v in variables.items() if key.startswith("anno_")).ravel():
            image = struct(cell)
            frames[frame_name(text(image["im_name"]))] = [
                Labelled(
                    _LABELS.get(row[0], "person?"),
                    row[1:5],
                    occlusion_level(row[1:5], row[6:]),
                    row[6:],
                    ignore=row[0] != 1,
                )
                for row in image["bbs"].astype(float).reshape(-1, 10).tolist()
            ]
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(f"{name}: expected CityPersons' cells with im_name and bbs.") from None
    labels, sizes = Annotations.from_objects(frames, name), np.tile(SIZE, (len(frames), 1))
    return replace(labels, sizes=sizes)
