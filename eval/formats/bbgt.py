"""bbGt text: one file for each frame, with one row for each object."""

import math
import re

from msped_core.errors import InputError
from msped_eval.annotations import Labelled
from msped_eval.formats.text import read_rows

_COLUMNS = ["label", "x", "y", "w", "h", "occlusion", "xv", "yv", "wv", "hv", "ignore", "angle"]
_COUNT_BY_VERSION = {"0": 10, "1": 10, "2": 11, "3": 12}
_VERSION = re.compile(r"bbGt\W+version\W*=\s*(\d+)", re.IGNORECASE)


def read_objects(data: bytes, name: str) -> list[Labelled]:
    """The objects of one frame. As in the toolbox, numbers are rounded to whole ones."""
    rows = read_rows(data, name)
    counts = set(_COUNT_BY_VERSION.values())
    if version := _VERSION.search(" ".join(rows.preamble)):
        if version[1] not in _COUNT_BY_VERSION:
            raise InputError(f"{name}: bbGt version {version[1]} is unknown; 0 to 3 can be read.")
        counts = {_COUNT_BY_VERSION[version[1]]}
    elif rows.preamble and not rows.lines:
        raise InputError(f"{name} is not a label file: it starts with {rows.preamble[0][:40]!r}.")
    objects = []
    for label, numbers in zip(*rows.labelled(_COLUMNS, counts), strict=True):
        whole = [math.copysign(math.floor(abs(number) + 0.5), number) for number in numbers]
        objects.append(Labelled(label, whole[:4], whole[4], whole[5:9], *whole[9:]))
    return objects


def format_objects(objects: list[Labelled]) -> str:
    """The text of one frame, in version 3."""
    lines = ["% bbGt version=3"]
    for label, box, occlusion, visible, ignore, angle in objects:
        numbers = (*box, occlusion, *visible, ignore, angle)
        lines.append(" ".join([label, *(f"{number:.10g}" for number in numbers)]))
    return "\n".join(lines) + "\n"
