"""YOLO text: one file for each image, with rows of class, centre x, centre y, w, h as fractions."""

import re
from collections.abc import Sequence

from msped_core.errors import InputError
from msped_core.files import decode
from msped_eval.annotations import Labelled
from msped_eval.formats.text import opens_with, read_rows

_COLUMNS = ["class", "cx", "cy", "w", "h"]
_NAMES = re.compile(r"^names\s*:\s*(\[[^\]]*\]|(?:.*\n?)(?:^[ \t-].*\n?)*)", re.MULTILINE)


def is_yolo(data: bytes, name: str) -> bool:
    """Whether the first row starts with a number. In other label files it starts with a word."""
    if opens_with(data, b"<", b"{", b"%"):
        return False
    rows = read_rows(data, name)
    return bool(rows.lines) and not rows.starts_with_word


def read_objects(
    data: bytes, name: str, size: Sequence[int], classes: Sequence[str] = ("person",)
) -> list[Labelled]:
    """The objects in an image of this (width, height). x and y become 1-based."""
    objects = []
    for kind, *box in read_rows(data, name).numbers(_COLUMNS).tolist():
        if kind % 1 or kind < 0 or max(map(abs, box)) > 2:
            raise InputError(f"{name}: YOLO rows are a class from 0 and four fractions, not {box}.")
        x, y, width, height = (value * size[axis % 2] for axis, value in enumerate(box))
        label = classes[int(kind)] if kind < len(classes) else f"class-{kind:.0f}"
        objects.append(Labelled(label, (x - width / 2 + 1, y - height / 2 + 1, width, height)))
    return objects


def read_classes(data: bytes, name: str) -> list[str]:
    """The class names in a classes.txt, or under ``names`` in a data.yaml."""
    text = "\n".join(decode(data, name).splitlines())
    if name.lower().endswith((".yaml", ".yml")):
        listed = _NAMES.search(re.sub(r"#.*", "", text))
        text = re.sub(r"^\s*(-|\d+\s*:)|[\[\]'\"]", "", listed[1] if listed else "", flags=re.M)
    return [word.strip() for word in re.split(r"[,\n]", text) if word.strip()]


def format_objects(objects: list[Labelled], size: Sequence[int], classes: list[str]) -> str:
    """The inverse of `read_objects`."""
    lines = []
    for label, (x, y, width, height), *_ in objects:
        box = x - 1 + width / 2, y - 1 + height / 2, width, height
        fractions = (repr(value / size[axis % 2]) for axis, value in enumerate(box))
        lines.append(f"{classes.index(label)} {' '.join(fractions)}\n")
    return "".join(lines)
